//! What callers give to the log writer, and what they get back.

use dq_api::audit::{Fact, Finish, Outcome};
use dq_api::{ErrorCode, QueryId, Revision};

use crate::query::logged_size;
use crate::store::{ConditionalWrite, Mutation, Precondition};

/// An event to log, with the preconditions for logging it and the changes to the store that it
/// describes. The event and its changes are committed together or not at all.
pub struct Entry {
    pub fact: Fact,
    pub write: ConditionalWrite,
}

/// Where an entry was written, or the precondition that kept it out of the log.
pub type EntryResult = Result<Receipt, Precondition>;

impl Entry {
    pub fn new(fact: Fact) -> Self {
        Self { fact, write: ConditionalWrite::default() }
    }

    /// Requires that the mappings are still at `revision`.
    pub fn decided_on(self, revision: Revision) -> Self {
        self.only_if(Precondition::MappingsAt(revision))
    }

    pub fn only_if(mut self, precondition: Precondition) -> Self {
        self.write.preconditions.push(precondition);
        self
    }

    pub fn with(mut self, mutation: Mutation) -> Self {
        self.write.mutations.push(mutation);
        self
    }

    /// The size, in bytes, of the parts that a caller can make large.
    pub fn size(&self) -> usize {
        let query_size = match &self.fact {
            Fact::QueryStarted { query, .. } => logged_size(&query.sql, &query.params),
            _ => 0,
        };
        query_size + self.write.size()
    }
}

/// Says which record holds an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Receipt {
    pub seq: u64,
    /// The query, if the entry is the start of one.
    started: Option<QueryId>,
}

impl Receipt {
    pub fn new(seq: u64, fact: &Fact) -> Self {
        match fact {
            Fact::QueryStarted { query, .. } => Self { seq, started: Some(query.query_id) },
            _ => Self { seq, started: None },
        }
    }

    /// The entry to log if the caller never gets this receipt. A query does not run without its
    /// receipt, so a logged start is then followed by a failed outcome.
    pub fn if_undelivered(self) -> Option<Entry> {
        Some(Entry::new(Fact::QueryFinished(Finish {
            query_id: self.started?,
            start_seq: self.seq,
            outcome: Outcome::Failed,
            error_code: Some(ErrorCode::Unavailable),
            sqlstate: None,
            rows: 0,
            bytes: 0,
            duration_ms: 0,
        })))
    }
}
