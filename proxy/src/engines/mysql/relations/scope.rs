//! Narrows the catalog's queries to the tables that were asked for.
//!
//! MariaDB fills `information_schema` by opening each table, unless a condition on the table's name
//! rules it out first. So dq finds the exact names, which is cheap, and then asks only for those.

use std::collections::BTreeSet;

use super::NOT_SYSTEM_DATABASE;
use crate::engines::catalog::Scope;
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::guard::text_literal;
use crate::engines::mysql::masks::MaskedTable;

/// MariaDB must open every table to find the foreign keys that point to one. With more tables than
/// this, dq does not look for them.
const MAX_TABLES_SEARCHED: usize = 2_000;
/// The limit on the tables that are read because they share a name or a key with a wanted one.
const MAX_NAMES: usize = 10_000;

/// The condition on `table_schema` and `table_name` for `scope`. `None` if no table can match.
pub async fn filter(
    connection: &mut Connection,
    scope: Scope<'_>,
    masked: &[MaskedTable],
) -> Result<Option<String>, SessionError> {
    let Scope::Named(wanted) = scope else { return Ok(Some(NOT_SYSTEM_DATABASE.into())) };
    let is_named = |name: &str| wanted.iter().any(|it| it.to_lowercase() == name.to_lowercase());
    let wanted: Vec<_> = wanted.iter().map(|it| format!("LOWER({})", text_literal(it))).collect();
    let is_wanted = format!("LOWER(CONVERT(table_name USING utf8mb4)) IN ({})", wanted.join(", "));
    let mut names = find(connection, "table_name", "tables", &is_wanted).await?;
    for table in masked.iter().filter(|it| is_named(&it.name.name)) {
        names.insert(table.name.name.clone());
        names.extend(table.foreign_keys.iter().map(|[.., other, _]| other.clone()));
    }
    if names.is_empty() {
        return Ok(None);
    }
    // A foreign key is shown only if the table at its other end is known to be readable.
    let (list, keys) = (literals(&names), "key_column_usage");
    let is_own_key = format!("table_name IN ({list}) AND referenced_table_name IS NOT NULL");
    names.extend(find(connection, "referenced_table_name", keys, &is_own_key).await?);
    if can_search_all_keys(connection).await? {
        let points_here = format!("referenced_table_name IN ({list})");
        names.extend(find(connection, "table_name", keys, &points_here).await?);
    }
    Ok(Some(format!("{NOT_SYSTEM_DATABASE} AND table_name IN ({})", literals(&names))))
}

async fn find(
    connection: &mut Connection,
    column: &str,
    view: &str,
    condition: &str,
) -> Result<BTreeSet<String>, SessionError> {
    let sql = format!(
        "SELECT {column} FROM information_schema.{view}
         WHERE {NOT_SYSTEM_DATABASE} AND {condition} LIMIT {MAX_NAMES}"
    );
    Ok(connection.fetch::<1>(&sql).await?.into_iter().flatten().collect())
}

async fn can_search_all_keys(connection: &mut Connection) -> Result<bool, SessionError> {
    if !connection.server.version.is_mariadb() {
        return Ok(true);
    }
    let one_too_many = format!(
        "SELECT table_name FROM information_schema.tables
         WHERE {NOT_SYSTEM_DATABASE} LIMIT 1 OFFSET {MAX_TABLES_SEARCHED}"
    );
    Ok(connection.fetch::<0>(&one_too_many).await?.is_empty())
}

fn literals(names: &BTreeSet<String>) -> String {
    names.iter().map(|name| text_literal(name)).collect::<Vec<_>>().join(", ")
}
