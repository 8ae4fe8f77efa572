//! Narrows the log to the queries that may meet a filter. Their events then decide.

use std::fmt;
use std::str::FromStr;

use dq_api::audit::QueryFilter;
use sqlx::Row;

use super::StoreConnection;
use super::narrow::Span;
use super::statement::{Statement, Value};

const PER_READ: &str = " LIMIT 128";
/// An event may be as large as a request. Those over 16 KiB are read singly, up to this much.
const LARGE_BYTES_PER_READ: usize = 1 << 20;

/// A place in the order of queries: by time, and then by record.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    time_us: i64,
    seq: i64,
}

/// Which queries to read next.
#[derive(Clone, Copy)]
pub enum Scan<'a> {
    /// The candidates for a filter before a cursor, newest first.
    Back(&'a QueryFilter, Option<Cursor>),
    /// The candidates for a filter after a cursor, oldest first.
    Forth(&'a QueryFilter, Option<Cursor>),
    /// Every query that began after a record, in the order of the chain.
    Begun(u64),
    /// A query for each event of one after a record, in the order of the chain.
    Touched(u64),
}

pub struct FoundQuery {
    /// The record by which it was found.
    pub at: u64,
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

impl Scan<'_> {
    /// The same scan, from `found` on.
    #[must_use]
    pub fn past(self, found: &FoundQuery) -> Self {
        match self {
            Self::Back(filter, _) => Self::Back(filter, Some(found.cursor)),
            Self::Forth(filter, _) => Self::Forth(filter, Some(found.cursor)),
            Self::Begun(_) => Self::Begun(found.at),
            Self::Touched(_) => Self::Touched(found.at),
        }
    }
}

impl StoreConnection {
    /// The next few queries, as they stood when the log ended at `through`. Empty at the end.
    pub async fn find_queries(
        &mut self,
        scan: Scan<'_>,
        through: u64,
    ) -> anyhow::Result<Vec<FoundQuery>> {
        let search = self.search(scan, through).await?;
        let (mut found, mut large_bytes) = (Vec::new(), 0);
        for row in self.fetch(search).await? {
            let cursor = Cursor { time_us: row.try_get("time_us")?, seq: row.try_get("seq")? };
            let first_event = match row.try_get("first_event")? {
                Some(event) => event,
                None if large_bytes >= LARGE_BYTES_PER_READ => break,
                None => self.event(cursor.seq).await.inspect(|it| large_bytes += it.len())?,
            };
            let (at, finish_event) = (row.try_get::<i64, _>("at")?, row.try_get("finish_event")?);
            found.push(FoundQuery { at: at.cast_unsigned(), cursor, first_event, finish_event });
        }
        Ok(found)
    }

    /// Empty if it is missing, which the reader reports as damage.
    async fn event(&mut self, seq: i64) -> anyhow::Result<String> {
        let read = sqlx::query_scalar("SELECT event FROM dq_audit_events WHERE seq = $1").bind(seq);
        Ok(read.fetch_optional(&mut self.connection).await?.unwrap_or_default())
    }

    async fn search(&mut self, scan: Scan<'_>, through: u64) -> anyhow::Result<Statement> {
        let at = if matches!(scan, Scan::Touched(_)) { "e.seq" } else { "q.seq" };
        let mut statement = Statement::new("SELECT ");
        statement.push(at).push(
            " AS at, q.seq, q.time_us, \
         (SELECT event FROM dq_audit_events WHERE seq = q.seq AND octet_length(event) <= 16384) AS first_event, \
         (SELECT event FROM dq_audit_events WHERE seq = q.finish_seq AND seq + 0 <= ",
        );
        statement.bind(Value::seq(through)).push(") AS finish_event");
        match scan {
            Scan::Back(filter, cursor) | Scan::Forth(filter, cursor) => {
                let (going_back, whole) = (matches!(scan, Scan::Back(..)), Span::of(filter));
                let (beyond, direction) =
                    if going_back { (") < (", " DESC") } else { (") > (", "") };
                let span = cursor.map_or(whole, |at| whole.left_at(at.time_us, going_back));
                let (time, seq) = self.narrowing(filter, span).await?.push_to(&mut statement);
                // `+ 0` keeps the planner from the primary key.
                statement.push(" AND q.seq + 0 <= ").bind(Value::seq(through));
                if let Some(cursor) = cursor {
                    statement.push(" AND (").push(time).push(", ").push(seq).push(beyond);
                    statement.bind(cursor.time_us).push(", ").bind(cursor.seq).push(")");
                }
                statement
                    .push(" ORDER BY ")
                    .push(time)
                    .push(direction)
                    .push(", ")
                    .push(seq)
                    .push(direction);
            }
            Scan::Begun(after) | Scan::Touched(after) => {
                statement.push(match scan {
                    Scan::Begun(_) => " FROM dq_audit_queries q WHERE ",
                    _ => {
                        " FROM dq_audit_events e CROSS JOIN dq_audit_queries q \
                      WHERE q.seq = coalesce(e.start_seq, e.seq) AND "
                    }
                });
                statement.push(at).push(" > ").bind(Value::seq(after));
                statement.push(" AND ").push(at).push(" <= ").bind(Value::seq(through));
                statement.push(" ORDER BY ").push(at);
            }
        }
        statement.push(PER_READ);
        Ok(statement)
    }
}
