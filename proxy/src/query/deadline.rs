//! The time by which a query must have ended.

use std::time::Duration;

use dq_api::{Error, ErrorCode};
use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    /// The whole time that was allowed.
    pub timeout: Duration,
    pub at: Instant,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { timeout, at: Instant::now() + timeout }
    }

    /// The moment at which [`Self::after`] made this deadline.
    pub fn start(self) -> Option<Instant> {
        self.at.checked_sub(self.timeout)
    }

    pub fn remaining(self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// The error for a query that was still running at the deadline.
    pub fn exceeded(self) -> Error {
        let limit = humantime::format_duration(self.timeout);
        ErrorCode::Timeout
            .because(format!("the query was stopped at its time limit of {limit}"))
            .with_hint("filter or aggregate to read less; `dq explain` shows the plan")
    }
}
