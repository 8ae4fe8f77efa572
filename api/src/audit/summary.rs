//! Counts of logged queries, grouped by caller, table, outcome and time.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LoggedQuery, Omissions, Outcome};
use crate::{IssuerName, SourceName};

/// `GET /v1/audit/summary`. Days are in order, and the other lists have the most queries first.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub total: Counts,
    pub callers: Vec<CallerCounts>,
    pub tables: Vec<TableCounts>,
    pub outcomes: Vec<OutcomeCounts>,
    pub days: Vec<DayCounts>,
    /// The number of queries among these that have a record which cannot be read.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub damaged: u64,
    #[serde(flatten)]
    pub omissions: Omissions,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    /// The number of queries, whatever their outcome.
    pub queries: u64,
    pub refused: u64,
    pub failed: u64,
    /// Those of `failed` whose error is `permission_denied`.
    #[serde(default)]
    pub denied: u64,
    /// The number of rows sent to callers. `bytes` is their size.
    pub rows: u64,
    #[serde(default)]
    pub bytes: u64,
    /// The time of the newest query.
    pub last: Option<Timestamp>,
}

impl Counts {
    pub fn add(&mut self, logged: &LoggedQuery) {
        self.queries += 1;
        self.refused += u64::from(logged.outcome == Outcome::Refused);
        self.failed += u64::from(logged.outcome == Outcome::Failed);
        self.denied += u64::from(logged.was_denied());
        self.rows = self.rows.saturating_add(logged.rows.unwrap_or_default());
        self.bytes = self.bytes.saturating_add(logged.bytes.unwrap_or_default());
        self.last = self.last.max(Some(logged.time));
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = OfCaller)]
pub struct CallerCounts {
    pub issuer: IssuerName,
    pub subject: String,
    /// The caller's most recent verified email.
    pub email: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
}

/// A query counts once for each table that it read or named.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = OfTable)]
pub struct TableCounts {
    pub source: Option<SourceName>,
    /// The table's name, in lower case and without its schema, since SQL can spell one table in
    /// many ways.
    pub table: String,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = OfOutcome)]
pub struct OutcomeCounts {
    pub outcome: Outcome,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = OfDay)]
pub struct DayCounts {
    /// The date, in UTC.
    pub day: Date,
    #[serde(flatten)]
    pub counts: Counts,
}

/// The width of a [`Bucket`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Minute,
    Hour,
    #[default]
    Day,
}

impl Step {
    pub const fn microseconds(self) -> i64 {
        const HOUR: i64 = 3_600_000_000;
        match self {
            Self::Minute => HOUR / 60,
            Self::Hour => HOUR,
            Self::Day => 24 * HOUR,
        }
    }
}

/// `GET /v1/audit/timeline`: one minute, hour or day in UTC that has queries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Bucket {
    pub start: Timestamp,
    /// The number of queries, whatever their outcome.
    pub queries: u64,
    pub refused: u64,
    pub failed: u64,
    /// Those of `failed` whose error is `permission_denied`. It is left out if there are none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub denied: u64,
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}
