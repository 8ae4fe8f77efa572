//! Writes the script that the database's owner runs.
//!
//! Only its lists of logins and columns come from dq. The script reads the tables' other columns and
//! grants when it runs, so a copy that was saved before a migration is still right after it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use postgres_protocol::escape::escape_literal;

use super::reveal_schema;
use crate::engines::masks::{Direction, MaskedSource};
use crate::engines::postgres::Postgres;
use crate::engines::settings::Settings;
use crate::query::{Deadline, Row, Statement};

const UNDO: &str = include_str!("undo.sql");
const APPLY: &str = include_str!("apply.sql");
const TIMEOUT: Duration = Duration::from_secs(30);

const APPLY_INTRODUCTION: &str = "\
-- Puts dq's masks and hidden columns in force. Each login below loses its right to the listed
-- columns, and gets a view of each table in which they are pseudonyms or are left out.
-- Run it again whenever the masks or the tables change. The pseudonyms stay the same.";
const UNDO_INTRODUCTION: &str = "\
-- Removes dq's masks: it drops their views, and gives each login back the grants that it lost.
-- dq refuses the queries of a role with masks until they are put in force again.
-- The key stays in the schema dq_masks, so the pseudonyms will then be the same.";
const START: &str = "\
--
-- Run it in the source's database, as a superuser, or as the tables' owner with CREATEROLE:
--     psql -v ON_ERROR_STOP=1 -f THIS_FILE
-- It is one transaction, so an error changes nothing.

BEGIN;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL client_min_messages = error;
SET LOCAL search_path = pg_catalog, pg_temp;
";
const END: &str = "
-- Drop this script's own functions, so that it can run again in the same session.
DO $$ BEGIN EXECUTE (
    SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
    WHERE pronamespace = pg_my_temp_schema()
); END $$;
COMMIT;
";
const RULE_COLUMNS: &str =
    "login name, schema_name name, table_name name, column_name name, domain text";

pub async fn write(source: &MaskedSource, direction: Direction) -> anyhow::Result<String> {
    let (mut logins, mut rules) = (BTreeSet::new(), BTreeSet::new());
    for role in &source.roles {
        let login = database_role(role).await?;
        logins.insert(row([Some(&login), Some(&format!("dq_masks_{login}"))]));
        if direction == Direction::Undo || role.column_rules.is_empty() {
            continue;
        }
        let resolved = Postgres::new(role)?.resolve_masks(Deadline::after(TIMEOUT)).await;
        let context = || format!("cannot read the catalog as {login}; `dq-proxy check` says why");
        for it in resolved.with_context(context)?.without_faults(&login)?.columns {
            let (table, column) = (&it.column.table, Some(&it.column.name));
            let domain = it.domain.map(|domain| domain.to_string());
            let (schema, table) = (table.schema.as_ref(), Some(&table.name));
            rules.insert(row([Some(&login), schema, table, column, domain.as_ref()]));
        }
    }
    let revealer = match &source.reveal {
        Some(reveal) => Some(database_role(reveal).await?),
        None => None,
    };
    let reveal = row([Some(&reveal_schema(source)), revealer.as_ref()]);
    let logins = table("logins", "login name, view_owner name", logins);
    let reveal = table("reveal", "schema_name name, login name", [reveal].into());
    let rules = table("rules", RULE_COLUMNS, rules);
    Ok(match direction {
        Direction::Undo => format!("{UNDO_INTRODUCTION}\n{START}{logins}{reveal}\n{UNDO}{END}"),
        Direction::Apply => format!(
            "{APPLY_INTRODUCTION}\n{START}\n-- A column with no domain is hidden.\
             {rules}{logins}{reveal}\n{UNDO}\n{APPLY}{END}"
        ),
    })
}

/// The name that the database has for the login. Some poolers add a tenant's name to `user`.
async fn database_role(settings: &Settings) -> anyhow::Result<String> {
    let mut name = settings.user.clone();
    let keep = |row: &Row| {
        name = row.cells().flatten().collect();
        Ok(())
    };
    let statement = Statement { sql: "SELECT current_user", params: &[] };
    // A login that cannot connect must not keep the others from being masked.
    let _ = Postgres::for_one_statement(settings)?
        .read_own(statement, Deadline::after(TIMEOUT), keep)
        .await;
    Ok(name)
}

fn row<const N: usize>(cells: [Option<&String>; N]) -> String {
    let literals = cells.map(|cell| cell.map_or("NULL".into(), |text| escape_literal(text)));
    format!("\n    ({})", literals.join(", "))
}

fn table(name: &str, columns: &str, rows: BTreeSet<String>) -> String {
    let create = format!("\nCREATE TEMP TABLE {name} ({columns}) ON COMMIT DROP;\n");
    if rows.is_empty() {
        return create;
    }
    format!("{create}INSERT INTO {name} VALUES{};\n", Vec::from_iter(rows).join(","))
}
