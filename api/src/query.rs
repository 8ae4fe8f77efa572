//! `POST /v1/query`, `/v1/export` and `/v1/explain`.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use crate::logical_type::LogicalType;
use crate::open_enum::open_enum;
pub use crate::param::Param;
use crate::{Error, QueryId, RoleName, SourceName};

/// A value as the database prints it, or NULL.
pub type Cell = Option<String>;

open_enum! {
    Dialect {
        PostgreSql = "postgresql",
        Sqlite = "sqlite",
        MySql = "mysql",
        Trino = "trino",
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PostgreSql => "PostgreSQL",
            Self::Sqlite => "SQLite",
            Self::MySql => "MySQL",
            Self::Trino => "Trino",
            Self::Other(name) => name.as_str(),
        })
    }
}

/// An unknown field is refused, so that a misspelled `role` cannot run the query as another role.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QueryRequest {
    pub sql: String,
    /// Values for the engine's own placeholders: `$1` or `?`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<Param>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<RoleName>,
    /// The most rows to return. It can only lower the role's limit. Without it, a query gets 1,000
    /// rows and an export gets all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rows: Option<u64>,
    /// The query's timeout. It can only lower the role's limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// Why the query is run, for the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A label that groups queries in the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Column {
    pub name: String,
    /// The engine's name for the type, in lower case and without a length or precision.
    #[serde(rename = "type")]
    pub type_name: String,
}

/// The kind of value that a column's text represents. A single cell may still be something else:
/// PostgreSQL allows `NaN` in a numeric column, and SQLite allows any value in any column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Boolean,
    Json,
    Text,
}

impl Column {
    pub fn kind(&self) -> ValueKind {
        match self.type_name.trim_end_matches(" unsigned") {
            "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" | "oid"
            | "numeric" | "decimal" | "real" | "float" | "double" | "double precision" => {
                ValueKind::Number
            }
            "boolean" => ValueKind::Boolean,
            "json" | "jsonb" => ValueKind::Json,
            _ => ValueKind::Text,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct QueryReply {
    pub query_id: QueryId,
    pub source: SourceName,
    pub role: RoleName,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Option<String>>>,
    /// True if the result has more rows than were returned, because of `max_rows` or the size limit
    /// of a reply.
    pub truncated: bool,
    pub duration_ms: u64,
    /// What the caller should know about this result, such as a guess about a parameter's type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The first line of an export. A line for each row follows, a JSON array of cells, and then an
/// [`ExportEnd`]. An export without that last line is incomplete.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ExportHead {
    pub query_id: QueryId,
    pub source: SourceName,
    pub role: RoleName,
    pub columns: Vec<Column>,
    /// One for each of `columns`. A proxy before 0.2.0 sends none.
    #[serde(default)]
    pub logical_types: Vec<LogicalType>,
}

/// The last line of an export.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportEnd {
    Done {
        rows: u64,
        /// True if the request's own `max_rows` cut the result short. Reaching the role's limit is
        /// an error instead.
        truncated: bool,
        duration_ms: u64,
        /// As in a `QueryReply`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    },
    Error(Error),
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ExplainReply {
    pub query_id: QueryId,
    pub source: SourceName,
    pub role: RoleName,
    /// The lines of the plan, indented. The query itself was not run.
    pub plan: Vec<String>,
}
