//! A position among the queries, which are ordered by time and then by record number.

use std::fmt;
use std::str::FromStr;

use dq_api::audit::LoggedQuery;
use jiff::Timestamp;

#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    pub(super) time_us: i64,
    pub(super) seq: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

impl Order {
    /// What follows a column in `ORDER BY`.
    pub(super) fn keyword(self) -> &'static str {
        match self {
            Self::NewestFirst => " DESC",
            Self::OldestFirst => " ASC",
        }
    }
}

impl Cursor {
    pub fn at(query: &LoggedQuery) -> Self {
        Self { time_us: query.time.as_microsecond(), seq: query.seq.cast_signed() }
    }

    /// The cursor from which a scan in `order` begins with this cursor's own query.
    #[must_use]
    pub fn including(self, order: Order) -> Self {
        let step = if order == Order::NewestFirst { 1 } else { -1 };
        Self { seq: self.seq.saturating_add(step), ..self }
    }

    pub fn seq(self) -> u64 {
        self.seq.cast_unsigned()
    }

    pub fn time(self) -> Timestamp {
        Timestamp::from_microsecond(self.time_us).unwrap_or_default()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.time_us, self.seq)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (time_us, seq) = text.split_once('_').unwrap_or((text, ""));
        Ok(Self { time_us: time_us.parse()?, seq: seq.parse()? })
    }
}
