//! A filter as SQL on the search columns.

use dq_api::audit::{Outcome, QueryFilter, search_key};
use jiff::Timestamp;
use sqlx::Row;

use super::Link;
use super::statement::{Statement, Value};

const TABLE_NAME: &str = "t.name";

/// A column and the key that it must hold.
type Condition = (&'static str, String);

pub(super) struct Narrowing<'a> {
    filter: &'a QueryFilter,
    /// The first is the one whose index leads.
    conditions: Vec<Condition>,
}

impl Link {
    /// SQLite has no statistics to choose an index by, so each index is asked how far back a few
    /// hundred of its matches reach. The one that reaches furthest, or runs out, is the sparsest.
    pub(super) async fn narrowing<'a>(
        &mut self,
        filter: &'a QueryFilter,
    ) -> anyhow::Result<Narrowing<'a>> {
        let conditions = conditions(filter);
        if conditions.len() < 2 {
            return Ok(Narrowing { filter, conditions });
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
            push_span(&mut probe, "time_us", filter);
            probe.push(" ORDER BY time_us DESC LIMIT 1 OFFSET 256");
            let reach: Option<i64> =
                self.fetch(probe).await?.first().map(|row| row.try_get(0)).transpose()?;
            reaches.push((reach, (column, key)));
        }
        reaches.sort_by_key(|(reach, _)| *reach);
        Ok(Narrowing { filter, conditions: reaches.into_iter().map(|(_, it)| it).collect() })
    }
}

impl Narrowing<'_> {
    /// Adds `FROM` and `WHERE`. Gives the time and the record, as the index that leads has them.
    pub(super) fn push_to(self, statement: &mut Statement) -> (&'static str, &'static str) {
        let table_at = self.conditions.iter().position(|(column, _)| *column == TABLE_NAME);
        statement.push(match table_at {
            None => " FROM dq_audit_queries q WHERE true",
            Some(0) => " FROM dq_audit_tables t CROSS JOIN dq_audit_queries q WHERE q.seq = t.seq",
            Some(_) => " FROM dq_audit_queries q CROSS JOIN dq_audit_tables t WHERE q.seq = t.seq",
        });
        // Only the first condition is left in a form that can use an index.
        for (at, (column, key)) in self.conditions.into_iter().enumerate() {
            statement.push(" AND ").push(column).push(if at == 0 { " = " } else { " || '' = " });
            statement.bind(Value::text(key));
        }
        let (time, seq) =
            if table_at == Some(0) { ("t.time_us", "t.seq") } else { ("q.time_us", "q.seq") };
        push_span(statement, time, self.filter);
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

fn push_span(statement: &mut Statement, time: &'static str, filter: &QueryFilter) {
    // Events are timed in whole microseconds.
    let rounded_up =
        |at: Timestamp| at.as_microsecond() + i64::from(at.subsec_nanosecond() % 1000 > 0);
    for (comparison, bound) in [(" >= ", filter.since), (" < ", filter.until)] {
        if let Some(bound) = bound {
            statement.push(" AND ").push(time).push(comparison).bind(rounded_up(bound));
        }
    }
}
