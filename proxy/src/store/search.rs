//! Finds the queries that may match a filter, using the search columns. These are only candidates:
//! the reader checks each query's events against the filter.

use std::fmt;
use std::str::FromStr;

use dq_api::audit::QueryFilter;
use sqlx::Row;

use super::StoreConnection;
use super::filter::TimeRange;
use super::statement::{Statement, Value};

const BATCH_LIMIT: &str = " LIMIT 128";
/// An event may be as large as a request. Events over 16 KiB are fetched one by one, and a batch
/// ends once they add up to this many bytes.
const MAX_LARGE_EVENT_BYTES: usize = 1 << 20;

/// A position among the queries, which are ordered by time and then by record number.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    time_us: i64,
    seq: i64,
}

/// Which queries to read next.
#[derive(Clone, Copy)]
pub enum Scan<'a> {
    /// The candidates for a filter before a cursor, newest first.
    NewestFirst(&'a QueryFilter, Option<Cursor>),
    /// The candidates for a filter after a cursor, oldest first.
    OldestFirst(&'a QueryFilter, Option<Cursor>),
    /// Every query that started after the given record, in the order of their starts.
    StartedAfter(u64),
    /// One result for each query event (start, refusal or outcome) after the given record, in the
    /// order of those events. A query can therefore appear twice.
    EventsAfter(u64),
}

pub struct FoundQuery {
    /// The record that matched the scan: the query's first event or, with [`Scan::EventsAfter`],
    /// possibly its outcome.
    pub matched_seq: u64,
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
    /// The same scan, continued after `found`.
    #[must_use]
    pub fn after(self, found: &FoundQuery) -> Self {
        match self {
            Self::NewestFirst(filter, _) => Self::NewestFirst(filter, Some(found.cursor)),
            Self::OldestFirst(filter, _) => Self::OldestFirst(filter, Some(found.cursor)),
            Self::StartedAfter(_) => Self::StartedAfter(found.matched_seq),
            Self::EventsAfter(_) => Self::EventsAfter(found.matched_seq),
        }
    }
}

impl StoreConnection {
    /// Reads the next batch of queries, as they were when the log ended at record `through`. The
    /// batch is empty at the end of the scan.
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
                None if large_bytes >= MAX_LARGE_EVENT_BYTES => break,
                None => self.event(cursor.seq).await.inspect(|it| large_bytes += it.len())?,
            };
            let (at, finish_event) = (row.try_get::<i64, _>("at")?, row.try_get("finish_event")?);
            found.push(FoundQuery {
                matched_seq: at.cast_unsigned(),
                cursor,
                first_event,
                finish_event,
            });
        }
        Ok(found)
    }

    /// Reads one event's text. A missing event gives an empty text, which the reader reports as
    /// damage.
    async fn event(&mut self, seq: i64) -> anyhow::Result<String> {
        let read = sqlx::query_scalar("SELECT event FROM dq_audit_events WHERE seq = $1").bind(seq);
        Ok(read.fetch_optional(&mut self.driver).await?.unwrap_or_default())
    }

    async fn search(&mut self, scan: Scan<'_>, through: u64) -> anyhow::Result<Statement> {
        let at = if matches!(scan, Scan::EventsAfter(_)) { "e.seq" } else { "q.seq" };
        let mut statement = Statement::new("SELECT ");
        statement.push(at).push(
            " AS at, q.seq, q.time_us, \
         (SELECT event FROM dq_audit_events WHERE seq = q.seq AND octet_length(event) <= 16384) AS first_event, \
         (SELECT event FROM dq_audit_events WHERE seq = q.finish_seq AND seq + 0 <= ",
        );
        statement.bind(Value::seq(through)).push(") AS finish_event");
        match scan {
            Scan::NewestFirst(filter, cursor) | Scan::OldestFirst(filter, cursor) => {
                let (newest_first, whole) =
                    (matches!(scan, Scan::NewestFirst(..)), TimeRange::of(filter));
                let (beyond, direction) =
                    if newest_first { (") < (", " DESC") } else { (") > (", "") };
                let range =
                    cursor.map_or(whole, |at| whole.remaining_from(at.time_us, newest_first));
                let (time, seq) = self.plan_filter(filter, range).await?.push_to(&mut statement);
                // `+ 0` stops the planner from scanning the primary key instead of the chosen
                // index.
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
            Scan::StartedAfter(after) | Scan::EventsAfter(after) => {
                statement.push(match scan {
                    Scan::StartedAfter(_) => " FROM dq_audit_queries q WHERE ",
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
        statement.push(BATCH_LIMIT);
        Ok(statement)
    }
}
