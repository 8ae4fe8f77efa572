//! What callers give to the log writer, and what they get back.

use dq_api::audit::{Fact, Finish, Hash, Outcome};
use dq_api::mapping::{Difference, Mappings};
use dq_api::{ErrorCode, QueryId, Revision};

use super::AppendError;
use crate::auth::Caller;
use crate::query::logged_size;
use crate::store::{ConditionalWrite, Mutation, NewRevision, Precondition};

/// An event to log, with the preconditions for logging it and the changes to the store that it
/// describes. The event and its changes are committed together or not at all.
pub struct Entry {
    pub fact: Fact,
    /// Events that are logged directly after `fact`, and only with it.
    pub following: Vec<Fact>,
    pub write: ConditionalWrite,
}

/// Where an entry was written, or the precondition that kept it out of the log.
pub type EntryResult = Result<Receipt, Precondition>;

impl Entry {
    pub fn new(fact: Fact) -> Self {
        Self { fact, following: Vec::new(), write: ConditionalWrite::default() }
    }

    /// The entry that stores `proposed` as the next revision of the mappings.
    pub fn of_mappings(
        author: &Caller,
        proposed: &Mappings,
        difference: Difference,
    ) -> Result<Self, AppendError> {
        let mappings =
            serde_json::to_string(&proposed.mappings).map_err(|_| AppendError::StoreFailed)?;
        let (actor, revision) = (author.actor().clone(), proposed.revision.next());
        let sha256 = Hash::of(&[mappings.as_bytes()]);
        let new = NewRevision {
            revision,
            actor: actor.clone(),
            difference: difference.clone(),
            mappings,
        };
        Ok(Self::new(Fact::MappingsChanged { actor, revision, sha256, difference })
            .decided_on(proposed.revision)
            .with(Mutation::AddRevision(Box::new(new))))
    }

    /// Joins two entries, so that both are written or neither is.
    pub fn followed_by(mut self, next: Self) -> Self {
        self.following.extend([next.fact].into_iter().chain(next.following));
        self.write.preconditions.extend(next.write.preconditions);
        self.write.mutations.extend(next.write.mutations);
        self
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
        let event_size = match &self.fact {
            Fact::QueryStarted { query, .. } => {
                logged_size(&query.sql, query.params.iter().map(Option::as_deref))
            }
            Fact::RevealRequested { pseudonyms, .. } => pseudonyms.iter().map(String::len).sum(),
            _ => 0,
        };
        event_size + self.write.size()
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
