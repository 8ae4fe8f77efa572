//! The proof that a query's start is in the log, and the means to say how it ended.

use std::collections::BTreeSet;
use std::time::Duration;

use dq_api::audit::{Fact, Finish, Outcome};
use dq_api::query::Cell;
use dq_api::{Error, TableName};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::QueryInput;
use super::entry::Entry;
use super::writer::WriteRequest;
use crate::engines::{Job, Requester, Statement};
use crate::guard::ReadQuery;

/// What a ticket is for.
pub trait Subject {
    fn tables(&self) -> BTreeSet<TableName>;
}

/// A listing of the schema, which holds no SQL of the caller's.
pub struct Listing;

impl Subject for ReadQuery {
    fn tables(&self) -> BTreeSet<TableName> {
        self.tables().clone()
    }
}

impl Subject for Listing {
    fn tables(&self) -> BTreeSet<TableName> {
        BTreeSet::new()
    }
}

/// What reached the caller.
#[derive(Debug, Clone, Copy, Default)]
pub struct Delivered {
    pub rows: u64,
    pub bytes: u64,
}

/// If it is dropped without an outcome, the query reads `unknown` once its deadline has passed.
pub struct Ticket<S> {
    writer: mpsc::UnboundedSender<WriteRequest>,
    start_seq: u64,
    started: Instant,
    job: Job,
    subject: S,
    params: Vec<Cell>,
}

impl<S> Ticket<S> {
    pub(super) fn new(
        writer: mpsc::UnboundedSender<WriteRequest>,
        start_seq: u64,
        asked: &QueryInput,
        subject: S,
        timeout: Duration,
    ) -> Self {
        let (caller, started) = (&asked.caller, Instant::now());
        let requester = Requester {
            issuer: caller.issuer().clone(),
            subject: caller.subject().to_owned(),
            verified_email: caller.verified_email().map(String::from),
            groups: caller.groups().iter().cloned().collect(),
        };
        let job = Job { query_id: asked.query_id, requester, timeout, deadline: started + timeout };
        Self { writer, start_seq, started, job, subject, params: asked.request.params.clone() }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn subject(&self) -> &S {
        &self.subject
    }

    pub fn elapsed_ms(&self) -> u64 {
        u64::try_from(self.started.elapsed().as_millis()).unwrap_or(u64::MAX)
    }

    /// Queues the outcome. Of an error only the codes are kept, since its text can quote rows.
    pub fn finish(self, outcome: Outcome, error: Option<&Error>, delivered: Delivered) {
        let finish = Finish {
            query_id: self.job.query_id,
            start_seq: self.start_seq,
            outcome,
            error_code: error.map(|error| error.code),
            sqlstate: error.and_then(|error| error.sqlstate.clone()),
            rows: delivered.rows,
            bytes: delivered.bytes,
            duration_ms: self.elapsed_ms(),
        };
        // The writer outlives every ticket, since each holds one of its senders.
        let _ = self
            .writer
            .send(WriteRequest::Defer(Box::new(Entry::new(Fact::QueryFinished(finish)))));
    }
}

impl Ticket<ReadQuery> {
    pub fn statement(&self) -> Statement<'_> {
        Statement { sql: self.subject.sql(), params: &self.params }
    }
}
