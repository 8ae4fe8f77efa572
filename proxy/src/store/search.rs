//! Narrows the log to the queries that may meet a filter. Their events then decide.

use std::fmt;
use std::str::FromStr;

use dq_api::audit::{Outcome, QueryFilter, search_key};
use sqlx::Row;

use super::Link;
use super::statement::{Statement, Value};

/// A place in the order of queries: by time, and then by record.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    time_us: i64,
    seq: i64,
}

pub struct FoundQuery {
    pub cursor: Cursor,
    pub first_event: String,
    pub finish_event: Option<String>,
}

impl Cursor {
    pub fn seq(self) -> u64 {
        self.seq.cast_unsigned()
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

impl Link {
    /// Up to `limit` candidates that come before `before`, newest first.
    pub async fn find_queries(
        &mut self,
        filter: &QueryFilter,
        before: Option<Cursor>,
        limit: u64,
    ) -> anyhow::Result<Vec<FoundQuery>> {
        let rows = self.fetch(search(filter, before, limit)).await?;
        let found = rows.iter().map(|row| {
            Ok(FoundQuery {
                cursor: Cursor { time_us: row.try_get("time_us")?, seq: row.try_get("seq")? },
                first_event: row.try_get("first_event")?,
                finish_event: row.try_get("finish_event")?,
            })
        });
        found.collect()
    }
}

fn search(filter: &QueryFilter, before: Option<Cursor>, limit: u64) -> Statement {
    let stored_outcome =
        |outcome| if outcome == Outcome::Unknown { Outcome::Running } else { outcome };
    let outcome = filter.outcome.map(stored_outcome);
    let query_id = filter.query_id.map(|id| id.to_string());
    let table = filter.table.as_ref().map(|table| table.name.as_str());
    // The most selective first. SQLite has no statistics to choose an index by, so only the first
    // condition is left in a form that can use one.
    let conditions = [
        ("q.query_id", query_id.as_deref()),
        ("q.session", filter.session.as_deref()),
        ("q.outcome", outcome.filter(|it| *it != Outcome::Ok).map(Outcome::as_str)),
        ("q.subject", filter.subject.as_deref()),
        ("q.email", filter.email.as_deref()),
        ("t.name", table),
        ("q.role", filter.role.as_ref().map(|role| role.as_str())),
        ("q.source", filter.source.as_ref().map(|source| source.as_str())),
        ("q.outcome", outcome.filter(|it| *it == Outcome::Ok).map(Outcome::as_str)),
    ];
    let mut given =
        conditions.into_iter().filter_map(|(column, text)| Some((column, text?))).peekable();
    let led_by_table = given.peek().is_some_and(|(column, _)| *column == "t.name");
    let (time, seq) = if led_by_table { ("t.time_us", "t.seq") } else { ("q.time_us", "q.seq") };

    let mut statement = Statement::new(
        "SELECT q.seq, q.time_us, \
         coalesce((SELECT event FROM dq_audit_events WHERE seq = q.seq), '') AS first_event, \
         (SELECT event FROM dq_audit_events WHERE seq = q.finish_seq) AS finish_event FROM ",
    );
    statement.push(match (table, led_by_table) {
        (None, _) => "dq_audit_queries q WHERE true",
        (_, true) => "dq_audit_tables t CROSS JOIN dq_audit_queries q WHERE q.seq = t.seq",
        (_, false) => "dq_audit_queries q CROSS JOIN dq_audit_tables t WHERE q.seq = t.seq",
    });
    for (at, (column, text)) in given.enumerate() {
        statement.push(" AND ").push(column).push(if at == 0 { " = " } else { " || '' = " });
        statement.bind(Value::text(search_key(text)));
    }
    for (comparison, bound) in [(" >= ", filter.since), (" <= ", filter.until)] {
        if let Some(bound) = bound {
            statement.push(" AND ").push(time).push(comparison).bind(bound.as_microsecond());
        }
    }
    if let Some(before) = before {
        statement.push(" AND (").push(time).push(", ").push(seq).push(") < (");
        statement.bind(before.time_us).push(", ").bind(before.seq).push(")");
    }
    statement.push(" ORDER BY ").push(time).push(" DESC, ").push(seq).push(" DESC LIMIT ");
    statement.bind(Value::seq(limit));
    statement
}
