//! Describes the ways to a protected column, and how to close them.

use dq_api::TableName;

use super::copies::{Copy, Place};
use super::names::{self, PREFIX};
use crate::engines::Finding;
use crate::engines::masks::RUN_SCRIPT;
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::grants::{AccountGrant, AccountGrants};
use crate::engines::mysql::guard::lexemes;
use crate::engines::mysql::relations::NOT_SYSTEM_DATABASE;
use crate::engines::mysql::weaknesses::list;

/// The server's own tables that hold samples of columns, or other sessions' statements.
pub const SAMPLES: &[(&str, &str)] = &[
    ("information_schema", "column_statistics"),
    ("mysql", "column_stats"),
    ("mysql", "general_log"),
    ("mysql", "slow_log"),
    ("performance_schema", "data_locks"),
    ("performance_schema", "events_statements_history_long"),
    ("performance_schema", "events_statements_summary_by_digest"),
];
/// These say nothing about a table.
#[rustfmt::skip]
const NOT_ON_TABLES: &[&str] = &[
    "USAGE", "EXECUTE", "SHOW DATABASES", "LOCK TABLES", "CREATE TEMPORARY TABLES", "SHOW_ROUTINE",
];
/// The script takes these from a masked table, if they are the account's own.
const TAKEN_BY_SCRIPT: &[&str] = &["SELECT", "SHOW VIEW"];
const DEFINER_FUNCTIONS: &str = "SELECT CONCAT(routine_schema, '.', routine_name)
    FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND security_type = 'DEFINER'";
const INDIRECT_TABLES: &str = "SELECT CONCAT(table_schema, '.', table_name)
    FROM information_schema.tables
    WHERE engine IN ('MRG_MyISAM', 'FEDERATED', 'CONNECT', 'SPIDER', 'OQGRAPH') AND";

/// The fault for global privileges such as FILE, PROCESS and REPLICATION SLAVE.
pub fn powers(global: impl Iterator<Item = String>) -> Option<Finding> {
    let is_power =
        |it: &String| !NOT_ON_TABLES.contains(&&**it) && !TAKEN_BY_SCRIPT.contains(&&**it);
    let powers: std::collections::BTreeSet<_> = global.filter(is_power).collect();
    let names = list(powers.iter().map(String::as_str));
    let problem = format!("the role could get at masked values through {names} ON *.*");
    (!powers.is_empty()).then(|| Finding::fault(problem, "take that right from the account"))
}

/// The fault for a privilege on the table of `place`, on which the account must have none.
pub fn through_grant(
    place: &Place,
    grants: &AccountGrants,
    roles: &str,
    is_masked: bool,
) -> Finding {
    let (table, secret) = (&place.table, describe(place));
    let mut covering = grants.0.iter().filter(|grant| may_cover(grant, table));
    let is_left =
        |it: &&AccountGrant| it.role.is_some() || !TAKEN_BY_SCRIPT.contains(&&*it.privilege);
    let Some(grant) = covering.clone().find(is_left).or_else(|| covering.next()) else {
        return Finding::fault(
            format!("the role can read {secret} through a grant that SHOW GRANTS does not list"),
            "REVOKE it from the anonymous user, or from the account's namesake on another host",
        );
    };
    let right = format!("{} ON {}", grant.privilege, grant.object);
    let in_place_of = |role| format!("give the account grants of its own in place of {role}");
    let remedy = match grant.role.as_deref() {
        Some("PUBLIC") => format!("REVOKE {right} FROM PUBLIC, and grant it by name"),
        Some(role) => in_place_of(role),
        None if is_left(&grant) || !is_masked => format!("REVOKE {right} from the account"),
        None if roles.is_empty() => RUN_SCRIPT.into(),
        // MySQL lists a role's grants as the account's.
        None => format!("if that is a role's grant, {}; then {RUN_SCRIPT}", in_place_of(roles)),
    };
    let holder = grant.role.as_ref().map_or("its grant".into(), |it| format!("{it}'s grant"));
    Finding::fault(format!("the role can read {secret} through {holder} of {right}"), remedy)
}

/// `granted` is the table or view through which the account reads the copy.
pub fn through_copy(Copy { place, route, origin }: &Copy, granted: &TableName) -> Finding {
    let (table, secret) = (&place.table, describe(origin));
    let revoke = format!("REVOKE SELECT ON {} from the account", names::quoted(granted));
    let (column, remedy) = match &place.column {
        Some(it) => (format!(" ({it})"), format!("mask or hide {table}.{it} too, or {revoke}")),
        None if table != granted || origin.column.is_none() => (String::new(), revoke),
        None => (String::new(), format!("mask or hide the columns that show it, or {revoke}")),
    };
    Finding::fault(format!("the role can read {secret} through {route} {table}{column}"), remedy)
}

pub fn opaque(kind: &str, objects: &[String]) -> Option<Finding> {
    let names = list(objects.iter().map(String::as_str));
    let problem =
        format!("dq cannot see into {kind}, which could give masked or hidden values: {names}");
    let remedy = "read their definitions, and REVOKE those that do";
    (!objects.is_empty()).then(|| Finding::warning(problem, remedy))
}

/// The warnings that are too slow to look for every few seconds.
pub async fn opaque_objects(connection: &mut Connection) -> Result<Vec<Finding>, SessionError> {
    let functions = connection.fetch::<1>(DEFINER_FUNCTIONS).await?.concat();
    let tables = format!("{INDIRECT_TABLES} {NOT_SYSTEM_DATABASE}");
    let tables = connection.fetch::<1>(&tables).await?.concat();
    let warnings = [
        opaque("functions that run with their definer's rights", &functions),
        opaque("tables that show other tables' rows", &tables),
    ];
    Ok(warnings.into_iter().flatten().collect())
}

fn describe(Place { table, column }: &Place) -> String {
    match column {
        Some(column) => format!("{table}.{column}"),
        None if names::database(table).starts_with(PREFIX) => "the key of the pseudonyms".into(),
        None => format!("the values in {table}"),
    }
}

/// This only picks the grant to name in a fault, so a pattern is compared up to its first `%`.
fn may_cover(grant: &AccountGrant, table: &TableName) -> bool {
    let [database, _, name] = lexemes(&grant.object)[..] else { return false };
    let (pattern, wanted) = (database.unquoted().replace('\\', ""), names::database(table));
    let start = pattern.split('%').next().unwrap_or_default();
    let fits = start.chars().zip(wanted.chars()).all(|(own, it)| own == it || own == '_')
        && (start != pattern || start.chars().count() == wanted.chars().count());
    !NOT_ON_TABLES.contains(&&*grant.privilege)
        && (database.is("*") || fits)
        && (name.is("*") || name.unquoted() == table.name)
}
