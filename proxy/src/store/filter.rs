//! Translates an auditor's filter into SQL conditions on the search columns.

use dq_api::audit::{Outcome, QueryFilter, search_key};
use jiff::Timestamp;
use sqlx::Row;

use super::StoreConnection;
use super::statement::{Statement, Value};

const TABLE_NAME: &str = "t.name";

/// A column, and the search key that it must equal.
type Condition = (&'static str, String);

pub(super) struct SqlFilter {
    /// The database scans the index of the first condition, and checks the others on each row.
    conditions: Vec<Condition>,
    range: TimeRange,
}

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
    pub(super) fn remaining_from(self, time_us: i64, newest_first: bool) -> Self {
        if newest_first {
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

impl StoreConnection {
    /// Orders the filter's conditions so that the most selective comes first.
    ///
    /// SQLite has no statistics to choose an index by, so this looks up the time of each
    /// condition's 257th newest match. The condition with the oldest such time, or with fewer
    /// matches than that, is the most selective.
    pub(super) async fn plan_filter(
        &mut self,
        filter: &QueryFilter,
        range: TimeRange,
    ) -> anyhow::Result<SqlFilter> {
        let conditions = conditions(filter);
        if conditions.len() < 2 {
            return Ok(SqlFilter { range, conditions });
        }
        let mut probed = Vec::new();
        for (column, key) in conditions {
            let mut probe = Statement::new("SELECT time_us FROM ");
            probe.push(if column == TABLE_NAME {
                "dq_audit_tables t"
            } else {
                "dq_audit_queries q"
            });
            probe.push(" WHERE ").push(column).push(" = ").bind(Value::text(&key));
            range.push_to(&mut probe, "time_us");
            probe.push(" ORDER BY time_us DESC LIMIT 1 OFFSET 256");
            let probe_time: Option<i64> =
                self.fetch(probe).await?.first().map(|row| row.try_get(0)).transpose()?;
            probed.push((probe_time, (column, key)));
        }
        probed.sort_by_key(|(probe_time, _)| *probe_time);
        Ok(SqlFilter { range, conditions: probed.into_iter().map(|(_, it)| it).collect() })
    }
}

impl SqlFilter {
    /// Appends `FROM` and `WHERE`. Returns the names of the time and record number columns of the
    /// scanned index, for the caller to order by.
    pub(super) fn push_to(self, statement: &mut Statement) -> (&'static str, &'static str) {
        let by_table = self.conditions.first().is_some_and(|(column, _)| *column == TABLE_NAME);
        let (time, seq) = if by_table { ("t.time_us", "t.seq") } else { ("q.time_us", "q.seq") };
        statement.push(if by_table {
            " FROM dq_audit_tables t CROSS JOIN dq_audit_queries q WHERE q.seq = t.seq"
        } else {
            " FROM dq_audit_queries q WHERE true"
        });
        // Every condition but the first is wrapped in `coalesce`. There it cannot use an index, and
        // PostgreSQL estimates that it is often true. So the planner scans the first condition's
        // index in order, and never joins or sorts the whole log.
        for (at, (column, key)) in self.conditions.into_iter().enumerate() {
            let (before, after) = match (at, column) {
                (0, _) => (" AND ", ""),
                (_, TABLE_NAME) => (
                    " AND coalesce((SELECT true FROM dq_audit_tables t WHERE t.seq = q.seq AND ",
                    "), false)",
                ),
                _ => (" AND coalesce(", ", false)"),
            };
            statement.push(before).push(column).push(" = ").bind(Value::text(key)).push(after);
        }
        self.range.push_to(statement, time);
        (time, seq)
    }
}

fn conditions(filter: &QueryFilter) -> Vec<Condition> {
    let stored = |outcome| if outcome == Outcome::Unknown { Outcome::Running } else { outcome };
    let query_id = filter.query_id.map(|id| id.to_string());
    let columns = [
        ("q.query_id", query_id.as_deref()),
        ("q.session", filter.session.as_deref()),
        ("q.subject", filter.subject.as_deref()),
        ("q.email", filter.email.as_deref()),
        (TABLE_NAME, filter.table.as_ref().map(|table| table.name.as_str())),
        ("q.role", filter.role.as_ref().map(|role| role.as_str())),
        ("q.source", filter.source.as_ref().map(|source| source.as_str())),
        ("q.outcome", filter.outcome.map(stored).map(Outcome::as_str)),
    ];
    columns.into_iter().filter_map(|(column, text)| Some((column, search_key(text?)))).collect()
}
