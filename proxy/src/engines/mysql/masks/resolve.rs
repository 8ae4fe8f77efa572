//! Matches a role's rules with the server's columns.

use std::collections::BTreeSet;

use dq_api::TableName;

use super::facts::{Facts, is_system};
use super::names::{self, PREFIX};
use crate::config::ColumnRule;
use crate::engines::masks::{FoundColumn, Inspection};
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::guard::quote_name;
use crate::engines::mysql::relations::spelled;

/// A rule ignores these.
const QUOTES: [char; 2] = ['"', '`'];
const DENIED: &[u16] = &[1142, 1143];

pub struct Resolved {
    pub inspection: Inspection,
    pub facts: Facts,
    /// The rules that were taken as written, because the server does not show the account a column
    /// that it may not read. The script checks them.
    pub unseen: Vec<ColumnRule>,
}

pub async fn resolve(
    connection: &mut Connection,
    home: Option<&str>,
    rules: &[ColumnRule],
) -> Result<Resolved, SessionError> {
    let written = rules.iter().filter_map(|rule| as_written(rule, home)?.0.schema);
    let facts = Facts::read(connection, &names::store(home), written.collect()).await?;
    let mut columns = visible_columns(connection, &facts, rules).await?;
    let described = facts.described.iter().flat_map(|it| &it.columns);
    let described: BTreeSet<_> = described
        .map(|[database, table, column, ..]| (names::table(database, table), column.clone()))
        .collect();
    columns.extend(described.iter().cloned());

    let mut unseen = Vec::new();
    for rule in rules {
        let is_it = |(table, name): &(_, String)| rule.column.names(table, name, str::to_lowercase);
        let Some((table, column)) = as_written(rule, home) else { continue };
        if columns.iter().any(is_it) {
            continue;
        }
        let folded = table.to_string().to_lowercase();
        let mut known = columns.iter().map(|(table, _)| table);
        let table = known.find(|it| it.to_string().to_lowercase() == folded).unwrap_or(&table);
        let is_described = described.iter().any(|(it, _)| it == table);
        if !is_described && may_hide_columns(connection, table).await? {
            columns.insert((table.clone(), column));
            unseen.push(rule.clone());
        }
    }
    let found = |(table, name): (TableName, String)| {
        let view = spelled(names::database(&table), &table.name, home);
        FoundColumn { spelled: quote_name(&name), view, table, name }
    };
    let candidates: Vec<_> = columns.into_iter().map(found).collect();
    Ok(Resolved { inspection: Inspection::resolve(rules, &candidates), facts, unseen })
}

/// The table and column of a rule, if none of its names holds a dot.
fn as_written(rule: &ColumnRule, home: Option<&str>) -> Option<(TableName, String)> {
    match rule.column.to_string().replace(QUOTES, "").split('.').collect::<Vec<_>>()[..] {
        [table, column] => Some((names::table(home?, table), column.into())),
        [database, table, column] => Some((names::table(database, table), column.into())),
        _ => None,
    }
}

async fn visible_columns(
    connection: &mut Connection,
    facts: &Facts,
    rules: &[ColumnRule],
) -> Result<BTreeSet<(TableName, String)>, SessionError> {
    let wanted = rules.iter().flat_map(|rule| rule.column.table_names());
    let wanted: BTreeSet<_> = wanted.map(|name| name.to_lowercase()).collect();
    let mut columns = BTreeSet::new();
    let is_wanted = |it: &&TableName| wanted.contains(&it.name.replace(QUOTES, "").to_lowercase());
    for table in facts.visible.iter().filter(is_wanted) {
        let database = names::database(table);
        if !database.starts_with(PREFIX) && !is_system(database) {
            let only = names::only(table);
            let sql = format!("SELECT column_name FROM information_schema.columns WHERE {only}");
            let rows = connection.fetch(&sql).await?;
            columns.extend(rows.into_iter().map(|[name]| (table.clone(), name)));
        }
    }
    Ok(columns)
}

async fn may_hide_columns(
    connection: &mut Connection,
    table: &TableName,
) -> Result<bool, SessionError> {
    match connection.prepare(&format!("SELECT * FROM {}", names::quoted(table))).await {
        Err(SessionError::Server(error)) => Ok(DENIED.contains(&error.number)),
        outcome => outcome.map(|_| false),
    }
}
