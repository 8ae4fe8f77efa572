//! `sqlite_master` for a role that may not read everything. The real table holds every definition.
//! Only a CTE can take its name, so dq adds one to the caller's statement.

use rusqlite::{Connection, params};

use super::names::{Names, quoted};
use super::schema::{RelationKind, RoleSchema};
use crate::engines::sqlite::guard::lexemes;

const TABLE: &str = "temp.\"dq: schema\"";

pub fn is_wanted(names: &Names) -> bool {
    names.has("sqlite_master") || names.has("sqlite_schema")
}

/// Rewrites `sql` so that both names of the schema table refer to the role's own listing.
pub fn substitute(sql: &str, names: &Names) -> String {
    if !is_wanted(names) {
        return sql.to_owned();
    }
    let ctes =
        ["sqlite_master", "sqlite_schema"].map(|name| format!("{name} AS (SELECT * FROM {TABLE})"));
    let ctes = ctes.join(", ");
    // SQLite does not need the word RECURSIVE.
    let with = match &*lexemes(sql) {
        [with, recursive, ..] if with.is("WITH") && recursive.is("RECURSIVE") => {
            Some(recursive.end())
        }
        [with, ..] if with.is("WITH") => Some(with.end()),
        _ => None,
    };
    match with.and_then(|end| sql.get(end..)) {
        Some(rest) => format!("WITH {ctes}, {rest}"),
        None => format!("WITH {ctes} {sql}"),
    }
}

pub fn create(database: &Connection) -> rusqlite::Result<()> {
    let columns = "type text, name text, tbl_name text, rootpage int, sql text";
    database.execute_batch(&format!("CREATE TABLE {TABLE} ({columns})"))
}

/// Lists the role's tables with their visible columns, and its views without a definition.
pub fn fill(database: &Connection, schema: &RoleSchema) -> rusqlite::Result<()> {
    create(database)?;
    let mut insert =
        database.prepare(&format!("INSERT INTO {TABLE} VALUES (?1, ?2, ?2, 0, ?3)"))?;
    for relation in schema.listed() {
        if relation.kind == RelationKind::View {
            insert.execute(params!["view", relation.name, None::<String>])?;
            continue;
        }
        let columns = relation.columns(database).unwrap_or_default();
        let shown = columns.iter().filter(|column| relation.shows(&column.name));
        let shown: Vec<_> = shown
            .map(|column| format!("{} {}", quoted(&column.name), column.declared_type))
            .collect();
        let definition = format!("CREATE TABLE {} ({})", quoted(&relation.name), shown.join(", "));
        insert.execute(params!["table", relation.name, definition])?;
    }
    Ok(())
}
