//! `GET /v1/whoami`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::query::Dialect;
use crate::{IssuerName, RoleName, SourceName};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Whoami {
    pub issuer: IssuerName,
    pub subject: String,
    pub email: Option<String>,
    pub email_verified: bool,
    pub groups: Vec<String>,
    /// When the token expires.
    pub expires_at: Timestamp,
    /// The roles that the caller may use. The list is never empty, since a caller with no role is
    /// refused as `no_mapping`.
    pub roles: Vec<UsableRole>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct UsableRole {
    pub source: SourceName,
    pub role: RoleName,
    pub dialect: Dialect,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether a request for this source that names no role gets this one.
    pub default: bool,
    pub require_reason: bool,
    pub timeout_ms: u64,
    pub max_rows: u64,
    pub max_export_rows: u64,
    /// Present if the role has a daily budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_left: Option<BudgetLeft>,
}

/// What the caller may still receive from a role today. A number is null if it has no limit.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct BudgetLeft {
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    pub resets_at: Timestamp,
}
