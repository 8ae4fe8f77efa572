//! The answers of an access review that come from the log.

use std::cmp::Reverse;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::summary::is_zero;
use crate::mapping::MarkedMapping;
use crate::open_enum::{open_enum, parse_known};
use crate::{IssuerName, Revision};

/// A caller's usual day is taken from the reviewed time and from this many days before it.
pub const BASELINE_DAYS: i64 = 28;

/// `GET /v1/audit/callers`: how much each caller received.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CallerReport {
    pub since: Timestamp,
    pub callers: Vec<CallerUsage>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CallerUsage {
    pub issuer: IssuerName,
    pub subject: String,
    /// The caller's most recent verified email.
    pub email: Option<String>,
    pub queries: u64,
    #[serde(flatten)]
    pub total: Volume,
    /// The day in UTC, within the reviewed time, on which they received the most bytes.
    pub busiest_day: Date,
    pub busiest: Volume,
    /// The median of the other days on which they received anything. It is null if there is none.
    pub usual: Option<Volume>,
    /// How many times their usual day the busiest was, in rows or in bytes, whichever is more.
    pub times_usual: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Volume {
    pub rows: u64,
    pub bytes: u64,
}

open_enum! {
    /// What the callers are sorted by, with the highest first.
    CallerOrder {
        Rows = "rows",
        Bytes = "bytes",
        Queries = "queries",
        /// `times_usual`. Callers who received data and have no usual day come first.
        Unusual = "unusual",
    }
}
parse_known!(CallerOrder, "the order");

impl CallerOrder {
    pub fn sort(self, callers: &mut [CallerUsage]) {
        let oddity = |it: &CallerUsage| match it.times_usual {
            Some(times) => (times * 1000.0) as u64,
            None if it.total.rows > 0 => u64::MAX,
            None => 0,
        };
        callers.sort_by_key(|it| {
            let first = match self {
                Self::Rows | Self::Other(_) => it.total.rows,
                Self::Bytes => it.total.bytes,
                Self::Queries => it.queries,
                Self::Unusual => oddity(it),
            };
            Reverse((first, it.total.bytes))
        });
    }
}

/// `GET /v1/audit/unused-mappings`: the grants through which no logged query came.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct UnusedMappings {
    pub since: Timestamp,
    pub revision: Revision,
    /// The number of grants that were examined. A block is not a grant.
    pub grants: usize,
    pub mappings: Vec<UnusedMapping>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct UnusedMapping {
    #[serde(flatten)]
    pub marked: MarkedMapping,
    /// True if the mapping did not yet exist at `since`.
    pub is_new: bool,
}

/// What the log lacks of the reviewed time.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Coverage {
    /// The time of the oldest record, if that is later than `since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_begins: Option<Timestamp>,
    /// The number of queries that are left out because a record of theirs cannot be read.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub damaged: u64,
}

impl Coverage {
    /// The sentences for a person.
    pub fn warnings(self) -> impl Iterator<Item = String> {
        let late = self.log_begins.map(|start| {
            format!("the log does not reach back that far: it begins at {start:.0}, and nothing is known of earlier use")
        });
        let damaged = (self.damaged > 0).then(|| {
            format!("damaged records are left out ({}): run `dqctl audit verify`", self.damaged)
        });
        late.into_iter().chain(damaged)
    }
}
