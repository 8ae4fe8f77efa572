//! Reads what one catalog shows the role of its tables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dq_api::TableName;
use dq_api::schema::TableKind;

use super::error::Failure;
use super::guard::{quote_name, text_literal};
use super::session::Session;
use crate::engines::catalog::Relations;

/// Roughly what a row takes in memory, besides its texts.
const ROW_BYTES: usize = 200;

/// An empty list means any name.
#[derive(Default)]
pub struct Wanted {
    pub schemas: Vec<String>,
    pub names: Vec<String>,
    pub comments: bool,
}

#[derive(Default)]
pub struct Described {
    /// `None` for a table.
    pub kind: Option<TableKind>,
    pub comment: Option<String>,
    /// A view's query, if particular names were wanted.
    pub sql: Option<String>,
    /// By position. Those that the role may not read are missing.
    pub columns: BTreeMap<u64, DescribedColumn>,
}

pub struct DescribedColumn {
    pub name: String,
    pub type_name: String,
    pub nullable: bool,
    pub comment: Option<String>,
}

/// The kind of fact, the table's schema and name, and then what that kind needs.
type Fact = (String, String, String, u64, String, Option<String>, bool, Option<String>);

/// `bytes` counts what all the reads of one request hold.
pub async fn read(
    session: &Arc<Session>,
    catalog: &str,
    wanted: &Wanted,
    bytes: &AtomicUsize,
) -> Result<BTreeMap<TableName, Described>, Failure> {
    let read = async |with_system| {
        let mut facts = session.start(&statement(catalog, wanted, with_system)).await?;
        let mut tables = BTreeMap::<_, Described>::new();
        while let Some(row) = facts.next_row().await? {
            Relations::check_size(bytes.fetch_add(ROW_BYTES + row.len(), Ordering::Relaxed))?;
            let (kind, schema, name, position, column, text, nullable, comment): Fact =
                serde_json::from_slice(&row)?;
            let name = TableName { catalog: Some(catalog.into()), schema: Some(schema), name };
            let table = tables.entry(name).or_default();
            let comment = comment.filter(|comment| !comment.is_empty());
            if kind == "column" {
                let type_name = text.unwrap_or_default();
                table.columns.insert(
                    position,
                    DescribedColumn { name: column, type_name, nullable, comment },
                );
                continue;
            }
            match &*kind {
                "view" => drop(table.kind.get_or_insert(TableKind::View)),
                "materialized" => table.kind = Some(TableKind::MaterializedView),
                _ => {}
            }
            table.sql = table.sql.take().or(text);
            table.comment = table.comment.take().or(comment);
        }
        tables.retain(|_, table| !table.columns.is_empty());
        Ok::<_, Failure>(tables)
    };
    match read(true).await {
        // The access rules can close the catalog `system`, which has only what is nice to know.
        Err(failure) if failure.name() == Some("PERMISSION_DENIED") => read(false).await,
        outcome => outcome,
    }
}

/// One statement reads every kind of [`Fact`], because each statement costs several round trips.
fn statement(catalog: &str, wanted: &Wanted, with_system: bool) -> String {
    let among = |column: &str, names: &[String]| {
        let literals: Vec<_> = names.iter().map(|name| text_literal(name)).collect();
        if names.is_empty() {
            "true".into()
        } else {
            format!("{column} IN ({})", literals.join(", "))
        }
    };
    let select = |kind: &str, [schema, name]: [&str; 2], facts: &str, from_where: &str| {
        let schemas = match &wanted.schemas[..] {
            [] => format!("{schema} <> 'information_schema'"),
            schemas => among(schema, schemas),
        };
        let names = among(name, &wanted.names);
        format!(
            "SELECT '{kind}', {schema}, {name}, {facts} FROM {from_where} AND {schemas} AND {names}"
        )
    };
    let own = |kind, facts, table: &str, condition: &str| {
        let from_where =
            format!("{}.information_schema.{table} WHERE {condition}", quote_name(catalog));
        select(kind, ["table_schema", "table_name"], facts, &from_where)
    };
    let system = |kind, name, facts: &str, table: &str| {
        let from_where =
            format!("system.metadata.{table} WHERE catalog_name = {}", text_literal(catalog));
        select(kind, ["schema_name", name], facts, &from_where)
    };
    let with_sql = !wanted.names.is_empty();
    let column = "ordinal_position, column_name, data_type, is_nullable = 'YES', comment";
    let mut parts = vec![
        own("column", column, "columns", "true"),
        own("view", "0, '', NULL, true, NULL", "tables", "table_type = 'VIEW'"),
    ];
    if with_sql {
        parts.push(own("view", "0, '', view_definition, true, NULL", "views", "true"));
    }
    if with_system {
        let facts =
            format!("0, '', {}, true, comment", if with_sql { "definition" } else { "NULL" });
        parts.push(system("materialized", "name", &facts, "materialized_views"));
    }
    if with_system && wanted.comments {
        parts.push(system("comment", "table_name", "0, '', NULL, true, comment", "table_comments"));
    }
    parts.join("\nUNION ALL ")
}
