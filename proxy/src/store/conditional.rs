//! Changes to the store that are committed together with an audit event, and the conditions under
//! which they may be.
//!
//! The audit chain passes a [`ConditionalWrite`] to [`Transaction::apply`] without looking inside.
//! A new kind of stored state therefore needs only new variants here.

use std::ops::RangeInclusive;

use dq_api::access_request::{Decision, Person, RequestState};
use dq_api::{RequestId, Revision};

use super::{Charge, NewRevision, RequestLimits, StoredRequest, Tip, Transaction, Usage};

/// Something that must be true of the store, under the chain's lock, for an event to be written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Precondition {
    /// This is the newest revision of the mappings.
    MappingsAt(Revision),
    /// The record with this number has not been pruned.
    RecordExists(u64),
    /// With `charge` added, the account's usage on that day is at most `limit`.
    WithinBudget { charge: Charge, limit: Usage },
    /// The request has not been decided or withdrawn, and has not lapsed.
    RequestOpen(RequestId),
    /// The requester has fewer requests than `limits` allows.
    RoomForRequest { requester: Person, limits: RequestLimits },
}

/// A change to the store, other than appending records to the log.
pub enum Mutation {
    AddRevision(Box<NewRevision>),
    DeleteRecords(RangeInclusive<u64>),
    Charge(Charge),
    AddRequest(Box<StoredRequest>),
    CloseRequest(RequestId, RequestState, Box<Decision>),
}

/// Mutations that are all made if every precondition holds. Otherwise none is made.
#[derive(Default)]
pub struct ConditionalWrite {
    pub preconditions: Vec<Precondition>,
    pub mutations: Vec<Mutation>,
}

impl Precondition {
    /// Whether `tip` alone proves that this holds, with no need to read the store.
    fn follows_from(&self, tip: &Tip) -> bool {
        matches!(self, Self::MappingsAt(revision) if *revision == tip.revision)
    }
}

impl ConditionalWrite {
    /// Whether applying this to a store at `tip` is certain to succeed and to change nothing.
    pub fn is_no_op_at(&self, tip: &Tip) -> bool {
        self.mutations.is_empty() && self.preconditions.iter().all(|it| it.follows_from(tip))
    }

    /// The approximate size, in bytes, of the text that it stores.
    pub fn size(&self) -> usize {
        let size = |mutation: &Mutation| match mutation {
            Mutation::AddRevision(new) => new.mappings.len(),
            Mutation::AddRequest(new) => new.request.reason.len(),
            Mutation::DeleteRecords(_) | Mutation::Charge(_) | Mutation::CloseRequest(..) => 0,
        };
        self.mutations.iter().map(size).sum()
    }
}

impl Transaction {
    /// Makes the mutations of `write`, or returns its first precondition that does not hold. The
    /// preconditions see the mutations that this transaction has already made.
    pub async fn apply(
        &mut self,
        write: &ConditionalWrite,
    ) -> anyhow::Result<Result<(), Precondition>> {
        for precondition in &write.preconditions {
            if !self.holds(precondition).await? {
                return Ok(Err(precondition.clone()));
            }
        }
        for mutation in &write.mutations {
            match mutation {
                Mutation::AddRevision(new) => self.add_revision(new).await?,
                Mutation::DeleteRecords(range) => self.delete_records(range).await?,
                Mutation::Charge(charge) => self.add_charge(charge).await?,
                Mutation::AddRequest(new) => self.add_request(new).await?,
                Mutation::CloseRequest(id, state, decision) => {
                    self.close_request(*id, *state, decision).await?
                }
            }
        }
        Ok(Ok(()))
    }

    async fn holds(&mut self, precondition: &Precondition) -> anyhow::Result<bool> {
        Ok(match precondition {
            Precondition::MappingsAt(_) => precondition.follows_from(self.tip()),
            Precondition::RecordExists(seq) => self.hash_at(*seq).await?.is_some(),
            Precondition::WithinBudget { charge, limit } => {
                self.has_room_for(charge, *limit).await?
            }
            Precondition::RequestOpen(id) => self.is_request_open(*id).await?,
            Precondition::RoomForRequest { requester, limits } => {
                self.has_room_for_request(requester, *limits).await?
            }
        })
    }
}
