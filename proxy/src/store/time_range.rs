//! The part of the log's time that a statement covers.

use dq_api::audit::QueryFilter;
use jiff::Timestamp;

use super::Order;
use super::statement::Statement;

/// A range of times in microseconds. It includes `since` and excludes `until`.
#[derive(Clone, Copy)]
pub(super) struct TimeRange {
    since: i64,
    until: i64,
}

impl TimeRange {
    pub(super) fn of(filter: &QueryFilter) -> Self {
        // Event times are whole microseconds, so rounding a bound up selects the same events.
        let rounded_up =
            |at: Timestamp| at.as_microsecond() + i64::from(at.subsec_nanosecond() % 1000 > 0);
        Self {
            since: filter.since.map_or(i64::MIN, rounded_up),
            until: filter.until.map_or(i64::MAX, rounded_up),
        }
    }

    /// The part of the range that a scan has still to cover once it has reached `time_us`.
    ///
    /// The cursor's time replaces the filter's bound, instead of being a second condition. Given
    /// two bounds on one side, SQLite may seek to either, and could read again every row that the
    /// scan has passed.
    pub(super) fn remaining_from(self, time_us: i64, order: Order) -> Self {
        if order == Order::NewestFirst {
            Self { until: self.until.min(time_us.saturating_add(1)), ..self }
        } else {
            Self { since: self.since.max(time_us), ..self }
        }
    }

    pub(super) fn push_to(self, statement: &mut Statement, time: &'static str) {
        statement.push(" AND ").push(time).push(" >= ").bind(self.since);
        statement.push(" AND ").push(time).push(" < ").bind(self.until);
    }
}
