//! The conditions by which an auditor chooses among the logged queries.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{Outcome, QueryKind};
use crate::{ColumnName, ErrorCode, IssuerName, QueryId, RoleName, SourceName, TableName};

/// The conditions that release 0.1.0 has. Its verifier refuses a `log_read` event whose `filter` has
/// any other field, so later conditions are in [`ExtendedFilter`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QueryFilter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query_id: Option<QueryId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The caller's email, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<RoleName>,
    /// A table that the query read or named, with or without its schema, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<TableName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The query was logged at this time or later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// The query was logged before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Text in the SQL, the parameters or the reason, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
}

/// The conditions that were added after release 0.1.0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExtendedFilter {
    /// A column that the query read, as `TABLE.COLUMN` or `SCHEMA.TABLE.COLUMN`, in any letter case.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[param(value_type = Option<String>)]
    pub column: Option<ColumnName>,
    /// The code of the error with which the query was refused or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<QueryKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerName>,
    /// Instead of the queries that are known to have read `table` or `column`, gives those that may
    /// have, because dq could not see all that they read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[param(required = false)]
    pub unjudged: bool,
}
