//! `GET /v1/audit/queries`: logged queries, each with its events combined into one entry.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Event, Fact, Finish, Omissions, Outcome, Submission};
use crate::{Error, ErrorCode};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LoggedQuery {
    /// The `seq` of the query's first record.
    pub seq: u64,
    pub time: Timestamp,
    #[serde(flatten)]
    pub query: Submission,
    pub outcome: Outcome,
    pub error_code: Option<ErrorCode>,
    pub sqlstate: Option<String>,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    pub duration_ms: Option<u64>,
    /// Present if a record of the query cannot be read. It says which, and why. The other fields
    /// then hold only what is left, and none of them can be relied on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damaged: Option<String>,
}

impl LoggedQuery {
    /// Combines a query's events. Returns `None` if `first` is not the first event of a query.
    pub fn new(seq: u64, first: Event, finish: Option<Finish>, now: Timestamp) -> Option<Self> {
        let (query, outcome, error_code) = match first.fact {
            Fact::QueryRefused { query, error_code } => (query, Outcome::Refused, Some(error_code)),
            Fact::QueryStarted { query, deadline } => match &finish {
                Some(finish) => (query, finish.outcome, finish.error_code),
                None if now <= deadline => (query, Outcome::Running, None),
                None => (query, Outcome::Unknown, None),
            },
            _ => return None,
        };
        Some(Self {
            seq,
            time: first.time,
            query: *query,
            outcome,
            error_code,
            rows: finish.as_ref().map(|finish| finish.rows),
            bytes: finish.as_ref().map(|finish| finish.bytes),
            duration_ms: finish.as_ref().map(|finish| finish.duration_ms),
            sqlstate: finish.and_then(|finish| finish.sqlstate),
            damaged: None,
        })
    }

    /// The error with which an answer that holds this query ends, if its record is damaged.
    pub fn damage(&self) -> Option<Error> {
        self.damaged.as_ref().map(damaged_log)
    }

    /// Whether the query ran, and failed because its role may not read what it asked for.
    pub fn was_denied(&self) -> bool {
        self.outcome == Outcome::Failed && self.error_code == Some(ErrorCode::PermissionDenied)
    }
}

/// Ends an answer that has a damaged record, so that no script takes it for a whole one.
pub fn damaged_log(problem: impl Into<String>) -> Error {
    ErrorCode::Unavailable.because(problem).with_hint("run `dqctl audit verify`")
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct QueryPage {
    /// The matching queries, newest first unless `oldest_first` was given.
    pub queries: Vec<LoggedQuery>,
    /// The `cursor` of the next page, or null on the last.
    pub next: Option<String>,
    /// The last record of the log when the page was read. `/v1/audit/follow` can continue from it.
    pub head_seq: u64,
    /// Only the first page has these.
    #[serde(flatten)]
    pub omissions: Omissions,
}

/// One line of `GET /v1/audit/export` and `GET /v1/audit/follow`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FeedLine {
    Query(Box<LoggedQuery>),
    /// The value of `after` that continues from the queries sent so far. An export ends with this
    /// line.
    Next(u64),
    /// The stream ends early, because of this error.
    Error(Error),
}
