//! `GET /v1/audit/queries`: logged queries, each with its events combined into one entry.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Event, Fact, Finish, Outcome, Submission};
use crate::{Error, ErrorCode, QueryId, RoleName, SourceName, TableName};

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
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct QueryPage {
    /// The matching queries, newest first.
    pub queries: Vec<LoggedQuery>,
    /// The `cursor` of the next page, or null on the last.
    pub next: Option<String>,
    /// The last record of the log when the page was read. `/v1/audit/follow` can continue from it.
    pub head_seq: u64,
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

/// A query must meet every condition that is given.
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
    /// A table that the query names, with or without its schema, in any letter case.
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

impl QueryFilter {
    /// Reads the conditions of a query string. A time may also be a date, or an age such as `7d`.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let mut fields = serde_json::Map::new();
        for (key, mut value) in pairs {
            if key == "since" || key == "until" {
                value = parse_time(&value).map_err(|cause| format!("{key}: {cause}"))?.to_string();
            }
            if key == "outcome" {
                value.parse::<Outcome>()?;
            }
            if fields.insert(key.clone(), value.into()).is_some() {
                return Err(format!("`{key}` is given twice"));
            }
        }
        serde_json::from_value(fields.into()).map_err(|cause| cause.to_string())
    }

    /// Refuses an empty time range. It is a mistake, and "no queries" would be a misleading answer.
    pub fn check(&self) -> Result<(), Error> {
        match self.since.zip(self.until) {
            Some((since, until)) if since >= until => Err(ErrorCode::BadRequest
                .because(format!("`since` ({since:.0}) is not before `until` ({until:.0})"))
                .with_hint(
                    "a date stands for the start of that day: for one day, `until` is the next",
                )),
            _ => Ok(()),
        }
    }

    pub fn matches(&self, logged: &LoggedQuery) -> bool {
        fn equal<T: PartialEq>(wanted: Option<&T>, found: Option<&T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let query = &logged.query;
        let lower = |text: &Option<String>| text.as_deref().map(str::to_lowercase);
        let mentions = |word: String| {
            let texts = [&query.sql].into_iter().chain(query.params.iter().flatten());
            texts.chain(&query.reason).any(|text| text.to_lowercase().contains(&word))
        };
        let names = |table: &TableName| query.tables.iter().any(|named| named.may_be(table));
        equal(self.query_id.as_ref(), Some(&query.query_id))
            && equal(self.subject.as_ref(), Some(&query.actor.subject))
            && equal(lower(&self.email).as_ref(), lower(&query.actor.email).as_ref())
            && equal(self.source.as_ref(), query.source.as_ref())
            && equal(self.role.as_ref(), query.role.as_ref())
            && equal(self.outcome.as_ref(), Some(&logged.outcome))
            && equal(self.session.as_ref(), query.session.as_ref())
            && self.since.is_none_or(|since| since <= logged.time)
            && self.until.is_none_or(|until| logged.time < until)
            && self.table.as_ref().is_none_or(names)
            && lower(&self.search).is_none_or(mentions)
    }
}

/// Parses a timestamp, or a date (with or without a time) in UTC.
pub fn parse_instant(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// Parses anything that [`parse_instant`] accepts, or an age such as `1h` or `7d`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(humantime::parse_duration(text).ok()?).ok();
    parse_instant(text).or_else(ago).ok_or_else(|| {
        "give an age (1h, 7d), a date (2026-03-01) or a timestamp (2026-03-01T09:00:00Z)".into()
    })
}
