//! Finds the views through which a caller could learn of rows that the view filters out.
//!
//! The server merges a caller's conditions into a view, and may evaluate them before the view's own.
//! Whether an expression fails then tells of a hidden row. Only a LIMIT in the view prevents that.

use super::connection::Connection;
use super::error::SessionError;
use super::grants::AccountGrants;
use super::guard::{lexemes, quote_name};
use super::relations::NOT_SYSTEM_DATABASE;
use crate::sql::Kind;

/// A view with `SQL SECURITY INVOKER` hides nothing that the account cannot read anyway.
const VIEWS: &str = "SELECT table_schema, table_name, is_updatable, view_definition
    FROM information_schema.views WHERE security_type = 'DEFINER' AND";
const DATABASES_WITH_TABLES: &str = "SELECT DISTINCT table_schema
    FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND";
const FILTERS: &[&str] = &["WHERE", "HAVING", "JOIN", "STRAIGHT_JOIN", "EXCEPT", "INTERSECT"];

/// The names of the views that the account may read, and that may filter rows without a LIMIT.
pub async fn that_may_leak(
    connection: &mut Connection,
    grants: &AccountGrants,
) -> Result<Vec<String>, SessionError> {
    let views = connection.fetch(&format!("{VIEWS} {NOT_SYSTEM_DATABASE} ORDER BY 1, 2")).await?;
    if views.is_empty() {
        return Ok(Vec::new());
    }
    let with_tables = format!("{DATABASES_WITH_TABLES} {NOT_SYSTEM_DATABASE}");
    let with_tables = connection.fetch::<1>(&with_tables).await?.concat();
    let mut names = Vec::new();
    for [database, name, is_updatable, definition] in views {
        let may_leak = if definition.is_empty() {
            // Without SHOW VIEW the definition is hidden. A view with a LIMIT is never updatable,
            // and a view in a database of readable tables most likely draws on those.
            let reads_tables = with_tables.contains(&database) && grants.cover_database(&database);
            is_updatable == "YES" && !reads_tables
        } else {
            filters_without_limit(&definition) && !can_run(connection, &definition).await?
        };
        if may_leak {
            names.push(format!("{}.{}", quote_name(&database), quote_name(&name)));
        }
    }
    Ok(names)
}

fn filters_without_limit(definition: &str) -> bool {
    let all = lexemes(definition);
    // The server stores a limit as `limit 9` or `limit 5,9`.
    let mut backwards = all.iter().rev().skip_while(|it| it.kind == Kind::Number || it.is(","));
    !backwards.next().is_some_and(|it| it.is("LIMIT")) && all.iter().any(|it| it.is_any(FILTERS))
}

/// Whether the account may itself read all that the view reads, so that the view hides nothing.
/// The definition is only prepared.
async fn can_run(connection: &mut Connection, definition: &str) -> Result<bool, SessionError> {
    match connection.prepare(definition).await {
        Err(SessionError::Server(_)) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}
