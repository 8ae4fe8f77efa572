//! Logs how a query ended.

use dq_api::audit::{Fact, Finish, Outcome};
use dq_api::{Error, QueryId};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::entry::Entry;
use super::inbox::WriteRequest;

/// What reached the caller.
#[derive(Debug, Clone, Copy, Default)]
pub struct Delivered {
    pub rows: u64,
    pub bytes: u64,
}

/// Stands for a query whose start is in the log. If it is dropped without an outcome, the log shows
/// the query as `unknown` once its deadline has passed.
pub struct Ticket {
    writer: mpsc::UnboundedSender<WriteRequest>,
    query_id: QueryId,
    start_seq: u64,
    started: Instant,
}

impl Ticket {
    pub(super) fn new(
        writer: mpsc::UnboundedSender<WriteRequest>,
        query_id: QueryId,
        start_seq: u64,
    ) -> Self {
        Self { writer, query_id, start_seq, started: Instant::now() }
    }

    pub fn elapsed_ms(&self) -> u64 {
        u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX)
    }

    /// Queues the outcome. Only the codes of an error are kept, because its text can quote rows.
    pub fn finish(self, outcome: Outcome, error: Option<&Error>, delivered: Delivered) {
        let finish = Fact::QueryFinished(Finish {
            query_id: self.query_id,
            start_seq: self.start_seq,
            outcome,
            error_code: error.map(|error| error.code),
            sqlstate: error.and_then(|error| error.sqlstate.clone()),
            rows: delivered.rows,
            bytes: delivered.bytes,
            duration_ms: self.elapsed_ms(),
        });
        // This cannot fail: the writer runs for as long as a ticket holds one of its senders.
        let _ = self.writer.send(WriteRequest::Defer(Box::new(Entry::new(finish))));
    }
}
