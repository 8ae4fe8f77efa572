//! What a table or view consists of and draws on, as far as the server shows it to the account.

use dq_api::TableName;

use super::connection::Connection;
use super::error::SessionError;
use super::guard::{quote_name, text_literal};
use crate::engines::catalog::{Content, DefinedColumn, Definition};

const TABLE: &str =
    "SELECT table_schema, table_name, table_type, engine FROM information_schema.tables";
const COLUMNS: &str =
    "SELECT column_name, extra, column_key, generation_expression FROM information_schema.columns";
const VIEW: &str = "SELECT view_definition FROM information_schema.views";
/// Storage engines whose tables show the rows of other tables.
const INDIRECT_ENGINES: &[&str] = &["MRG_MyISAM", "OQGRAPH"];
/// The optimizer's statistics, which hold sample values of other tables.
const STATISTICS: &[&str] = &["information_schema.column_statistics", "mysql.column_stats"];

/// Each table is asked for on its own. MariaDB opens only that table if both of its names are
/// given, and otherwise lists every one.
pub async fn read(
    connection: &mut Connection,
    home: Option<&str>,
    table: &TableName,
) -> Result<Option<Definition>, SessionError> {
    let Some(database) = table.schema.as_deref().or(home) else { return Ok(None) };
    let (database, name) = (text_literal(database), text_literal(&table.name));
    let only_it = format!("WHERE table_schema = {database} AND table_name = {name}");
    let found = connection.fetch(&format!("{TABLE} {only_it}")).await?;
    let Ok([[database, name, kind, engine]]) = <[_; 1]>::try_from(found) else { return Ok(None) };
    let has_unseen_columns = !is_granted_whole(connection, &database, &name).await?;
    let name = TableName { catalog: None, schema: Some(database), name };
    let is_among =
        |texts: &[&str], text: &str| texts.iter().any(|it| it.eq_ignore_ascii_case(text));
    let content = if kind == "VIEW" {
        // The definition is empty for an account without SHOW VIEW.
        match connection.fetch(&format!("{VIEW} {only_it}")).await?.pop() {
            Some([sql]) if !sql.is_empty() => Content::View { sql, is_read_whole: false },
            _ => Content::Opaque,
        }
    } else if is_among(INDIRECT_ENGINES, &engine) || is_among(STATISTICS, &name.to_string()) {
        Content::Opaque
    } else {
        Content::Stored
    };
    let rows = connection.fetch(&format!("{COLUMNS} {only_it} ORDER BY ordinal_position")).await?;
    let mut definition = Definition::new(name, columns(&rows), content);
    if has_unseen_columns {
        add_unseen_sources(&mut definition.columns, &rows);
    }
    Ok(Some(Definition { has_unseen_columns, ..definition }))
}

/// The server refuses SHOW CREATE TABLE to an account that has grants only on columns. The tables
/// of privileges cannot tell that, because they leave out what comes through a role.
async fn is_granted_whole(
    connection: &mut Connection,
    database: &str,
    table: &str,
) -> Result<bool, SessionError> {
    let show = format!("SHOW CREATE TABLE {}.{}", quote_name(database), quote_name(table));
    match connection.execute(&show).await {
        Ok(()) => Ok(true),
        Err(SessionError::Server(_)) => Ok(false),
        Err(cause) => Err(cause),
    }
}

/// A generated column's expression is shown with the names of columns that are otherwise hidden.
fn add_unseen_sources(columns: &mut [DefinedColumn], rows: &[[String; 4]]) {
    for [name, .., expression] in rows.iter().filter(|[.., expression]| !expression.is_empty()) {
        let Some(column) = columns.iter_mut().find(|it| it.name == *name) else { continue };
        for source in expression.split('`').skip(1).step_by(2) {
            if !column.sources.iter().any(|known| known.eq_ignore_ascii_case(source)) {
                column.sources.push(source.into());
            }
        }
    }
}

pub fn columns(rows: &[[String; 4]]) -> Vec<DefinedColumn> {
    let names = || rows.iter().map(|[name, ..]| name);
    let column = |[name, extra, _, expression]: &[String; 4]| {
        // The server prints each column of the expression in backticks.
        let expression = expression.to_lowercase();
        let is_used = |other: &&String| {
            !expression.is_empty()
                && expression.contains(&format!("`{}`", other.to_lowercase().replace('`', "``")))
        };
        let sources = names().filter(is_used).cloned().collect();
        DefinedColumn { name: name.clone(), is_in_star: !extra.contains("INVISIBLE"), sources }
    };
    let mut columns: Vec<_> = rows.iter().map(column).collect();
    let key: Vec<_> = rows.iter().filter(|[_, _, key, _]| key == "PRI").collect();
    if let [[key, ..]] = key[..] {
        let (name, sources) = ("_rowid".into(), vec![key.clone()]);
        columns.push(DefinedColumn { name, is_in_star: false, sources });
    }
    columns.sort_by_key(|column| !column.is_in_star);
    columns
}
