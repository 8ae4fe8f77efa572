//! A filter as SQL on the search columns.

use dq_api::audit::{Outcome, QueryFilter, search_key};
use jiff::Timestamp;
use sqlx::Row;

use super::StoreConnection;
use super::statement::{Statement, Value};

const TABLE_NAME: &str = "t.name";

/// A column and the key that it must hold.
type Condition = (&'static str, String);

pub(super) struct Narrowing {
    /// The first is the one whose index leads.
    conditions: Vec<Condition>,
    span: Span,
}

/// In microseconds: from `since`, and before `until`.
#[derive(Clone, Copy)]
pub(super) struct Span {
    since: i64,
    until: i64,
}

impl Span {
    pub(super) fn of(filter: &QueryFilter) -> Self {
        // Events are timed in whole microseconds.
        let rounded_up =
            |at: Timestamp| at.as_microsecond() + i64::from(at.subsec_nanosecond() % 1000 > 0);
        Self {
            since: filter.since.map_or(i64::MIN, rounded_up),
            until: filter.until.map_or(i64::MAX, rounded_up),
        }
    }

    /// What is left at a cursor. Of two bounds on one side SQLite seeks to either, and from the
    /// filter's own it would walk again through all that the scan has passed.
    pub(super) fn left_at(self, time_us: i64, going_back: bool) -> Self {
        if going_back {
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
    /// SQLite has no statistics to choose an index by, so each index is asked how far back a few
    /// hundred of its matches reach. The one that reaches furthest, or runs out, is the sparsest.
    pub(super) async fn narrowing(
        &mut self,
        filter: &QueryFilter,
        span: Span,
    ) -> anyhow::Result<Narrowing> {
        let conditions = conditions(filter);
        if conditions.len() < 2 {
            return Ok(Narrowing { span, conditions });
        }
        let mut reaches = Vec::new();
        for (column, key) in conditions {
            let mut probe = Statement::new("SELECT time_us FROM ");
            probe.push(if column == TABLE_NAME {
                "dq_audit_tables t"
            } else {
                "dq_audit_queries q"
            });
            probe.push(" WHERE ").push(column).push(" = ").bind(Value::text(&key));
            span.push_to(&mut probe, "time_us");
            probe.push(" ORDER BY time_us DESC LIMIT 1 OFFSET 256");
            let reach: Option<i64> =
                self.fetch(probe).await?.first().map(|row| row.try_get(0)).transpose()?;
            reaches.push((reach, (column, key)));
        }
        reaches.sort_by_key(|(reach, _)| *reach);
        Ok(Narrowing { span, conditions: reaches.into_iter().map(|(_, it)| it).collect() })
    }
}

impl Narrowing {
    /// Adds `FROM` and `WHERE`. Gives the time and the record, as the index that leads has them.
    pub(super) fn push_to(self, statement: &mut Statement) -> (&'static str, &'static str) {
        let by_table = self.conditions.first().is_some_and(|(column, _)| *column == TABLE_NAME);
        let (time, seq) = if by_table { ("t.time_us", "t.seq") } else { ("q.time_us", "q.seq") };
        statement.push(if by_table {
            " FROM dq_audit_tables t CROSS JOIN dq_audit_queries q WHERE q.seq = t.seq"
        } else {
            " FROM dq_audit_queries q WHERE true"
        });
        // Inside `coalesce` a condition can use no index of its own, and PostgreSQL expects it to
        // hold often. So it walks the leading index in order, and never joins or sorts the whole log.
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
        self.span.push_to(statement, time);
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
