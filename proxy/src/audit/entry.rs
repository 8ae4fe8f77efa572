//! What is handed to the writer, and what it hands back.

use dq_api::audit::{Fact, Finish, Outcome};
use dq_api::{ErrorCode, QueryId, Revision};

use super::submission;

/// An event that someone waits for.
pub struct Entry {
    pub fact: Fact,
    decided_on: Option<Revision>,
    pub change: Option<Change>,
}

/// What is done to the store in the same transaction as the event that announces it.
pub enum Change {
    /// The text of the revision of a `MappingsChanged`.
    Mappings(String),
    /// The first record that a `LogPruned` deletes.
    PruneFrom(u64),
}

impl Entry {
    pub fn new(fact: Fact) -> Self {
        Self { fact, decided_on: None, change: None }
    }

    /// It is written only if the mappings are still at `revision`.
    pub fn decided_on(self, revision: Revision) -> Self {
        Self { decided_on: Some(revision), ..self }
    }

    pub fn with(self, change: Change) -> Self {
        Self { change: Some(change), ..self }
    }

    pub fn holds_at(&self, revision: Revision) -> bool {
        self.decided_on.is_none_or(|decided_on| decided_on == revision)
    }

    /// The bytes that a caller could make large.
    pub fn size(&self) -> usize {
        match (&self.fact, &self.change) {
            (Fact::QueryStarted { query, .. }, _) => submission::size(&query.sql, &query.params),
            (_, Some(Change::Mappings(text))) => text.len(),
            _ => 0,
        }
    }
}

/// Where an entry was written.
#[derive(Clone, Copy)]
pub struct Placed {
    pub seq: u64,
    started: Option<QueryId>,
}

impl Placed {
    pub fn new(seq: u64, fact: &Fact) -> Self {
        match fact {
            Fact::QueryStarted { query, .. } => Self { seq, started: Some(query.query_id) },
            _ => Self { seq, started: None },
        }
    }

    /// The outcome of a start that is in the log though its caller was told otherwise.
    pub fn never_ran(self) -> Option<Fact> {
        Some(Fact::QueryFinished(Finish {
            query_id: self.started?,
            start_seq: self.seq,
            outcome: Outcome::Failed,
            error_code: Some(ErrorCode::Unavailable),
            sqlstate: None,
            rows: 0,
            bytes: 0,
            duration_ms: 0,
        }))
    }
}
