//! What a query read, in the names that the database keeps.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Submission;
use crate::{ColumnName, TableName};

/// The part of one table or view that a query read, in its output or anywhere else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TableRead {
    pub table: TableName,
    /// Empty if the query used only the table's rows, as `count(*)` does.
    pub columns: Vec<String>,
    /// Those of `columns` that were read only as pseudonyms.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<String>,
    /// The views, partitions or parent tables through which the query reached the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<TableName>,
}

/// For example, `shop.customers (id, email [masked]) via shop.contacts`.
impl fmt::Display for TableRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, columns, masked, via } = self;
        let column = |name: &String| {
            if masked.contains(name) { format!("{name} [masked]") } else { name.clone() }
        };
        let columns: Vec<_> = columns.iter().map(column).collect();
        let via: Vec<_> = via.iter().map(ToString::to_string).collect();
        let columns = if columns.is_empty() { "no columns".into() } else { columns.join(", ") };
        let via = if via.is_empty() { String::new() } else { format!(" via {}", via.join(", ")) };
        write!(f, "{table} ({columns}){via}")
    }
}

impl Submission {
    /// Every table that the query read, went through or named. Where `reads` and the SQL have the same
    /// table, the name from `reads` is given if it has a schema, and otherwise the one from the SQL.
    pub fn involved_tables(&self) -> impl Iterator<Item = &TableName> {
        let read = || self.reads.iter().flat_map(|read| read.via.iter().chain([&read.table]));
        let is_named = |table: &TableName| self.tables.iter().any(|named| named.may_be(table));
        let is_resolved = move |named: &TableName| {
            self.reads_complete && read().any(|it| it.schema.is_some() && it.may_be(named))
        };
        let from_reads = read().filter(move |table| table.schema.is_some() || !is_named(table));
        from_reads.chain(self.tables.iter().filter(move |named| !is_resolved(named)))
    }

    pub fn involves(&self, table: &TableName) -> bool {
        self.involved_tables().any(|involved| involved.may_be(table))
    }

    pub fn reads_column(&self, wanted: &ColumnName) -> bool {
        let of_table = self.reads.iter().filter(|read| read.table.may_be(&wanted.table));
        of_table.flat_map(|read| &read.columns).any(|column| wanted.is_named(column))
    }
}
