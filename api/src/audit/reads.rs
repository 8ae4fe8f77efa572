//! What a query read, in the names that the database keeps.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::TableName;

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
