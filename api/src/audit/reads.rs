//! What a query read, in the names that the database keeps.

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

impl Submission {
    /// Every table that the query read, went through or named. A name in the SQL is left out if
    /// `reads` has the table that it stands for.
    pub fn involved_tables(&self) -> impl Iterator<Item = &TableName> {
        let resolved = || self.reads.iter().flat_map(|read| read.via.iter().chain([&read.table]));
        let is_resolved =
            move |named: &TableName| self.reads_complete && resolved().any(|it| it.may_be(named));
        resolved().chain(self.tables.iter().filter(move |named| !is_resolved(named)))
    }

    pub fn involves(&self, table: &TableName) -> bool {
        self.involved_tables().any(|involved| involved.may_be(table))
    }

    pub fn reads_column(&self, wanted: &ColumnName) -> bool {
        let of_table = self.reads.iter().filter(|read| read.table.may_be(&wanted.table));
        of_table.flat_map(|read| &read.columns).any(|column| wanted.is_named(column))
    }
}
