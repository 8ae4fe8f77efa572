//! Under load, makes each commit take about half of the callers.
//!
//! Most of a commit's cost does not depend on its size: the signature, the indexes' pages and the
//! sync. So small commits take the processor from the queries. But a commit of all callers leaves no
//! query to run while it waits for the disk. With two halves, one runs while the other is written.

use std::time::Duration;

use tokio::time::Instant;

/// Counted from the end of the previous commit.
const MAX_DELAY: Duration = Duration::from_millis(2);
/// With fewer callers than this, a commit neither waits nor leaves anyone out.
const MIN_CALLERS: usize = 5;

const UNPACED: BatchSize = BatchSize { wait_for: 0, at_most: usize::MAX };

/// Numbers of callers for the next commit.
#[derive(Debug, PartialEq)]
pub struct BatchSize {
    pub wait_for: usize,
    pub at_most: usize,
}

pub struct Pacing {
    /// Those whom the previous commit answered, and those who were waiting at its end.
    callers: usize,
    /// The highest recent value of `callers`, which misses those whose queries are running.
    peak: usize,
    /// When the next commit stops waiting for callers.
    pub deadline: Instant,
}

impl Pacing {
    pub fn new() -> Self {
        Self { callers: 0, peak: 0, deadline: Instant::now() }
    }

    pub fn commit_ended(&mut self, answered: usize, waiting: usize, now: Instant) {
        self.callers = answered + waiting;
        self.peak = self.callers.max(self.peak - self.peak.div_ceil(16));
        self.deadline = now + MAX_DELAY;
    }

    pub fn batch_size(&self, now: Instant) -> BatchSize {
        if self.callers < MIN_CALLERS || now >= self.deadline {
            return UNPACED;
        }
        BatchSize { wait_for: self.peak / 2, at_most: self.peak.div_ceil(2) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commits_under_load_are_paced() {
        let (mut pacing, now) = (Pacing::new(), Instant::now());
        pacing.commit_ended(12, 4, now);
        assert_eq!(pacing.batch_size(now), BatchSize { wait_for: 8, at_most: 8 });
        pacing.commit_ended(8, 2, now);
        assert_eq!(pacing.batch_size(now), BatchSize { wait_for: 7, at_most: 8 });
        assert_eq!(pacing.batch_size(now + MAX_DELAY), UNPACED);
        pacing.commit_ended(1, 0, now);
        assert_eq!(pacing.batch_size(now), UNPACED);
    }
}
