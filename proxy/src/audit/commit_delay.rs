//! Under load, lets a commit wait a moment for more callers.
//!
//! Most of a commit's cost does not depend on its size: the signature, the indexes' pages and the
//! sync. Commits that follow each other at once stay small, and take the processor from the queries.

use std::time::Duration;

use tokio::time::Instant;

/// Counted from the end of the previous commit.
const MAX_DELAY: Duration = Duration::from_millis(2);
/// With fewer callers than this, no commit waits.
const MIN_CALLERS: usize = 5;

/// What is known of the previous commit.
pub struct CommitDelay {
    answered: usize,
    ended: Instant,
}

impl CommitDelay {
    pub fn after_answering(answered: usize) -> Self {
        Self { answered, ended: Instant::now() }
    }

    pub fn deadline(&self) -> Instant {
        self.ended + MAX_DELAY
    }

    /// How many callers the next commit should wait for, if `waiting` are there already. Those who
    /// were just answered are likely to return. It waits for only half of all callers, so that the
    /// other half's queries run during the commit.
    pub fn wanted_callers(&self, waiting: usize) -> usize {
        let callers = self.answered + waiting;
        let is_busy = waiting > 0 && callers >= MIN_CALLERS && Instant::now() < self.deadline();
        if is_busy { callers / 2 } else { 0 }
    }
}
