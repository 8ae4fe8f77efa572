//! Finds the queries that may match a search, using the search columns. These are only candidates:
//! the reader checks each query's events against the search.

use dq_api::audit::Search;
use sqlx::Row;

use super::candidates::{BATCH_LIMIT, Window};
use super::filter::Conditions;
use super::statement::{Statement, Value};
use super::time_range::TimeRange;
use super::{Cursor, Order, StoreConnection};

/// An event may be as large as a request. Events over 16 KiB are fetched one by one, and a batch
/// ends once they add up to this many bytes.
const MAX_LARGE_EVENT_BYTES: usize = 1 << 20;

/// Which queries to read next.
#[derive(Clone, Copy)]
pub enum Scan<'a> {
    /// The candidates for a search that lie beyond a cursor.
    Matching(&'a Search, Order, Option<Cursor>),
    /// Every query that started after the given record, in the order of their starts.
    StartedAfter(u64),
    /// One result for each query event (start, refusal or outcome) after the given record, in the
    /// order of those events. A query can therefore appear twice.
    EventsAfter(u64),
}

/// A query's events. They are bytes, because a damaged event need not be valid text.
pub struct FoundQuery {
    /// The record that matched the scan: the query's first event or, with [`Scan::EventsAfter`],
    /// possibly its outcome.
    pub matched_seq: u64,
    pub cursor: Cursor,
    /// Empty if the event is missing.
    pub first_event: Vec<u8>,
    pub finish_event: Option<Vec<u8>>,
    /// These search columns are all that identifies a query whose first event is damaged.
    pub query_id: String,
    pub subject: String,
}

impl Scan<'_> {
    /// The same scan, continued after `found`.
    #[must_use]
    pub fn after(self, found: &FoundQuery) -> Self {
        match self {
            Self::Matching(search, order, _) => Self::Matching(search, order, Some(found.cursor)),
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
                None => {
                    let event = self.event(cursor.seq()).await?.unwrap_or_default();
                    large_bytes += event.len();
                    event
                }
            };
            found.push(FoundQuery {
                matched_seq: row.try_get::<i64, _>("at")?.cast_unsigned(),
                cursor,
                first_event,
                finish_event: row.try_get("finish_event")?,
                query_id: row.try_get("query_id")?,
                subject: row.try_get("subject")?,
            });
        }
        Ok(found)
    }

    /// Reads one record's event.
    pub async fn event(&mut self, seq: u64) -> anyhow::Result<Option<Vec<u8>>> {
        let mut read = Statement::default();
        self.push_event_at(&mut read).bind(Value::seq(seq));
        Ok(self.fetch(read).await?.first().map(|row| row.try_get(0)).transpose()?)
    }

    /// Appends a `SELECT` of an event's bytes. The record's number must follow.
    fn push_event_at<'s>(&self, statement: &'s mut Statement) -> &'s mut Statement {
        let bytes = self.dialect("CAST(event AS BLOB)", "convert_to(event, 'UTF8')");
        statement.push("SELECT ").push(bytes).push(" FROM dq_audit_events WHERE seq = ")
    }

    async fn search(&mut self, scan: Scan<'_>, through: u64) -> anyhow::Result<Statement> {
        let at = if matches!(scan, Scan::EventsAfter(_)) { "e.seq" } else { "q.seq" };
        let mut statement = Statement::new("SELECT ");
        statement.push(at).push(" AS at, q.seq, q.time_us, q.query_id, q.subject, (");
        self.push_event_at(&mut statement);
        statement.push("q.seq AND octet_length(event) <= 16384) AS first_event, (");
        self.push_event_at(&mut statement).push("q.finish_seq AND seq + 0 <= ");
        statement.bind(Value::seq(through)).push(") AS finish_event FROM ");
        match scan {
            Scan::Matching(search, order, cursor) => {
                let whole = TimeRange::of(&search.filter);
                let range = cursor.map_or(whole, |at| whole.remaining_from(at.time_us, order));
                let window = Window { range, order, cursor, through };
                self.push_matching(&mut statement, search, window).await?;
            }
            Scan::StartedAfter(after) | Scan::EventsAfter(after) => {
                statement.push(match scan {
                    Scan::StartedAfter(_) => "dq_audit_queries q WHERE ",
                    _ => {
                        "dq_audit_events e CROSS JOIN dq_audit_queries q \
                      WHERE q.seq = coalesce(e.start_seq, e.seq) AND "
                    }
                });
                statement.push(at).push(" > ").bind(Value::seq(after));
                statement.push(" AND ").push(at).push(" <= ").bind(Value::seq(through));
                statement.push(" ORDER BY ").push(at).push(BATCH_LIMIT);
            }
        }
        Ok(statement)
    }

    /// Appends the rest of a statement whose rows `q` are the next batch of candidates.
    async fn push_matching(
        &mut self,
        statement: &mut Statement,
        search: &Search,
        window: Window,
    ) -> anyhow::Result<()> {
        let Conditions { main, for_old_rows } = Conditions::of(search);
        let mut opening = "(SELECT * FROM (";
        for conditions in [main].into_iter().chain(for_old_rows) {
            let plan = self.plan(conditions, window).await?;
            self.push_candidates(statement.push(opening), &plan);
            statement.push(") AS found");
            opening = " UNION ALL SELECT * FROM (";
        }
        let direction = window.order.keyword();
        statement.push(" ORDER BY time_us").push(direction).push(", seq").push(direction);
        statement.push(BATCH_LIMIT).push(") AS batch CROSS JOIN dq_audit_queries q");
        statement.push(" WHERE q.seq = batch.seq ORDER BY batch.time_us").push(direction);
        statement.push(", batch.seq").push(direction);
        Ok(())
    }
}
