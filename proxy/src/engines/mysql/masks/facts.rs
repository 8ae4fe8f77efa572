//! Reads what the account sees for itself, and what the script's procedure and marker tell it.

use std::collections::BTreeSet;

use dq_api::TableName;
use serde::Deserialize;

use super::names;
use crate::engines::catalog::Relations;
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::guard::text_literal;
use crate::engines::mysql::wire::malformed;

const SYSTEM_DATABASES: &[&str] = &["information_schema", "mysql", "performance_schema", "sys"];
const TABLES: &str = "SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_schema <> 'information_schema'";
/// The object does not exist, is denied, is broken, or has lost its definer.
const ABSENT: &[u16] = &[1044, 1045, 1049, 1142, 1146, 1305, 1356, 1370, 1449];

#[derive(Default)]
pub struct Facts {
    /// The tables and views on which the session has any privilege, by whatever grant.
    pub visible: BTreeSet<TableName>,
    /// The masks that the script has put in force. It is empty if the script has not run to its end.
    pub applied: Vec<AppliedRule>,
    /// `None` if the account cannot call the procedure.
    pub described: Option<Description>,
}

pub struct AppliedRule {
    pub table: TableName,
    pub column: String,
    /// Empty if the column is hidden.
    pub domain: String,
    /// That of the table's view when it was made. Empty if the account could read no column.
    pub checksum: String,
}

/// The output of `describe.sql`. `tables`, `columns` and `indexes` cover only masked tables, and
/// their rows are those that `relations` reads.
#[derive(Default, Deserialize)]
pub struct Description {
    pub views: Vec<View>,
    pub foreign_keys: Vec<[String; 7]>,
    databases: Vec<String>,
    pub tables: Vec<[String; 6]>,
    /// Each row ends with the column's kind of key, and the expression that generates it.
    pub columns: Vec<[String; 8]>,
    pub indexes: Vec<[String; 5]>,
}

#[derive(Deserialize)]
pub struct View {
    database: String,
    name: String,
    security: String,
    pub checksum: String,
    /// Its text constants are emptied. It is empty if whoever ran the script may not see it.
    pub definition: String,
}

impl Facts {
    /// `databases` are described even if the account sees nothing in them.
    pub async fn read(
        connection: &mut Connection,
        store: &str,
        mut databases: BTreeSet<String>,
    ) -> Result<Self, SessionError> {
        let (mut facts, mut bytes) = (Self::default(), 0);
        let keep = |[database, name]: [String; 2]| {
            bytes += size_of::<TableName>() + database.len() + name.len();
            facts.visible.insert(TableName { catalog: None, schema: Some(database), name });
            Ok(Relations::check_size(bytes)?)
        };
        connection.for_each_row(TABLES, keep).await?;
        let marker = names::marker(&connection.login.account);
        let rules = connection.fetch(&format!("SELECT * FROM {store}.{marker}")).await;
        for [database, table, column, domain, checksum] in if_present(rules)?.unwrap_or_default() {
            let table = names::table(&database, &table);
            facts.applied.push(AppliedRule { table, column, domain, checksum });
        }
        let tables = facts.visible.iter().chain(facts.applied.iter().map(|it| &it.table));
        databases.extend(tables.map(|table| names::database(table).to_owned()));
        facts.described = if_present(Description::read(connection, store, databases).await)?;
        Ok(facts)
    }
}

impl Description {
    /// Describes the `wanted` databases, and those that their views and foreign keys lead to.
    async fn read(
        connection: &mut Connection,
        store: &str,
        mut wanted: BTreeSet<String>,
    ) -> Result<Self, SessionError> {
        let (mut all, mut done, mut bytes) = (Self::default(), BTreeSet::new(), 0);
        // The store is always described, so that a missing procedure never goes unnoticed.
        wanted.insert(store.into());
        while let Some(database) = wanted.pop_first() {
            if is_system(&database) || !done.insert(database.clone()) {
                continue;
            }
            let call = format!("CALL {store}.describe_database({}, @dq)", text_literal(&database));
            connection.execute(&call).await?;
            let [text] = connection.fetch("SELECT @dq").await?.pop().ok_or_else(malformed)?;
            bytes += text.len();
            Relations::check_size(bytes)?;
            // A list that the server has cut short is not JSON.
            let one: Self = serde_json::from_str(&text).map_err(|_| malformed())?;
            wanted.extend(one.databases);
            wanted.extend(one.foreign_keys.iter().map(|[.., other, _, _]| other.clone()));
            all.views.extend(one.views);
            all.foreign_keys.extend(one.foreign_keys);
            all.tables.extend(one.tables);
            all.columns.extend(one.columns);
            all.indexes.extend(one.indexes);
        }
        Ok(all)
    }

    pub fn view(&self, table: &TableName) -> Option<&View> {
        self.views.iter().find(|it| it.name == table.name && it.database == names::database(table))
    }
}

impl View {
    pub fn table(&self) -> TableName {
        names::table(&self.database, &self.name)
    }

    /// Whether it reads with the rights of whoever queries it.
    pub fn is_invoker(&self) -> bool {
        self.security == "INVOKER"
    }
}

/// The rows that start with the table's database and name.
pub fn rows_of<'a, const N: usize>(
    rows: &'a [[String; N]],
    table: &'a TableName,
) -> impl Iterator<Item = &'a [String; N]> {
    rows.iter().filter(|row| row[1] == table.name && row[0] == names::database(table))
}

pub async fn readable_columns(
    connection: &mut Connection,
    table: &TableName,
) -> Result<Vec<String>, SessionError> {
    let sql = format!(
        "SELECT column_name FROM information_schema.columns
         WHERE {} AND FIND_IN_SET('select', privileges)",
        names::only(table)
    );
    Ok(connection.fetch::<1>(&sql).await?.concat())
}

pub fn is_system(database: &str) -> bool {
    SYSTEM_DATABASES.contains(&database)
}

/// Gives `None` if a statement failed because the script has not made what it reads.
pub fn if_present<T>(outcome: Result<T, SessionError>) -> Result<Option<T>, SessionError> {
    match outcome {
        Err(SessionError::Server(error)) if ABSENT.contains(&error.number) => Ok(None),
        outcome => outcome.map(Some),
    }
}
