//! `POST /v1/values`, and the samples that `dq schema --values` sends to it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{QueryId, RoleName, SourceName};

/// A query that reads a bounded sample of one table.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    /// The table's `name`.
    pub table: String,
    pub sql: String,
    /// The query returns at most this many rows.
    pub max_rows: u64,
    /// True if it takes the rows that come first. Fewer than `max_rows` are then the whole table.
    pub is_first_rows: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ValuesReply {
    pub query_id: QueryId,
    pub source: SourceName,
    pub role: RoleName,
    /// How many rows were summarized.
    pub rows: u64,
    /// True if dq stopped before the result's end, at its limit on rows, bytes or time.
    pub truncated: bool,
    pub columns: Vec<ColumnValues>,
}

/// What one column holds in the rows that were summarized.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ColumnValues {
    pub name: String,
    pub nulls: u64,
    /// The number of different values, apart from JSON objects. Counting stops at [`MAX_DISTINCT`].
    pub distinct: usize,
    /// The most frequent values first. If none repeats, these are only examples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub common: Vec<Counted>,
    /// The least and the greatest number, date or time, as SQL literals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Vec<String>>,
    /// The most frequent top-level keys of JSON objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Counted>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_more_keys: bool,
    /// How many values were too large to look at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub too_large: Option<u64>,
}

pub const MAX_DISTINCT: usize = 1_000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Counted {
    /// The value as the source's SQL must write it.
    pub literal: String,
    /// The number of rows that have it.
    pub rows: u64,
    /// True if `literal` is only the start of the value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
}
