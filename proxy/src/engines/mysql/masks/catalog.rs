//! A masked table as the role's catalog lists it: the real table, with the columns of its view.

use dq_api::TableName;

use super::facts::{Description, readable_columns, rows_of};
use crate::engines::catalog::{Content, Definition};
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::definitions;
use crate::engines::mysql::error::SessionError;

/// The rows are those that `relations` reads for any other table.
pub struct MaskedTable {
    pub name: TableName,
    pub view: TableName,
    pub row: Option<[String; 6]>,
    pub columns: Vec<[String; 6]>,
    pub indexes: Vec<[String; 5]>,
    pub foreign_keys: Vec<[String; 7]>,
    /// Every column of the real table, as `definitions` reads them.
    defined: Vec<[String; 4]>,
    /// The real table's definition, if it is a view.
    sql: Option<String>,
}

impl MaskedTable {
    pub(super) async fn read(
        connection: &mut Connection,
        name: TableName,
        view: TableName,
        described: &Description,
    ) -> Result<Self, SessionError> {
        let readable = readable_columns(connection, &view).await?;
        let readable: Vec<_> = readable.iter().map(|it| it.to_lowercase()).collect();
        let columns = rows_of(&described.columns, &name)
            .filter(|[_, _, column, ..]| readable.contains(&column.to_lowercase()))
            .map(|[listed @ .., _, _]| listed.clone())
            .collect();
        let row = rows_of(&described.tables, &name).next().cloned();
        let indexes = rows_of(&described.indexes, &name).cloned().collect();
        let foreign_keys = rows_of(&described.foreign_keys, &name).cloned().collect();
        let defined = rows_of(&described.columns, &name)
            .map(|[_, _, name, .., key, sql]| [name, "", key, sql].map(String::from))
            .collect();
        let sql = described.view(&name).map(|it| it.definition.clone());
        Ok(Self { name, view, row, columns, indexes, foreign_keys, defined, sql })
    }

    /// The real table, as the account reads it through its view, or else as another view reads it.
    pub fn definition(&self, is_stand_in: bool) -> Definition {
        let mut columns = definitions::columns(&self.defined);
        columns.retain(|column| !is_stand_in || self.column_names().any(|it| *it == column.name));
        let content = match self.sql.clone() {
            None => Content::Stored,
            Some(sql) if sql.is_empty() => Content::Opaque,
            // With a column left out, the others no longer line up with the view's outputs.
            Some(sql) => Content::View { sql, is_read_whole: columns.len() < self.defined.len() },
        };
        Definition { is_stand_in, ..Definition::new(self.name.clone(), columns, content) }
    }

    pub fn column_names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|[_, _, name, ..]| name)
    }
}
