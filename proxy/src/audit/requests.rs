//! Logs each step of a request, in one transaction with the change to the stored request.

use dq_api::Revision;
use dq_api::access_request::{AccessRequest, Decision, RequestState};
use dq_api::audit::{ClosedRequest, Fact};

use super::entry::Entry;
use super::{AppendError, Audit};
use crate::auth::Caller;
use crate::policy::{Approval, Approver, Manager};
use crate::store::{Mutation, Precondition, RequestLimits, StoredRequest};

impl Audit {
    /// `revision` is that of the mappings under which the requester was found not to be blocked.
    pub async fn open_request(
        &self,
        requester: &Caller,
        new: &StoredRequest,
        revision: Revision,
        limits: RequestLimits,
    ) -> Result<(), AppendError> {
        let request = new.request.clone();
        let fact = Fact::RequestOpened {
            request_id: request.id,
            actor: requester.actor().clone(),
            source: request.source,
            role: request.role,
            duration_seconds: request.duration_seconds,
            reason: request.reason,
            lapses_at: request.lapses_at,
            role_sha256: new.role_sha256,
        };
        let entry = Entry::new(fact)
            .decided_on(revision)
            .only_if(Precondition::RoomForRequest { requester: request.requester, limits })
            .with(Mutation::AddRequest(Box::new(new.clone())));
        self.append(entry).await.map(drop)
    }

    /// Commits the decision and the new mapping together. The mapping gets the usual
    /// `mappings_changed` event, since every verifier follows the revisions by those.
    pub async fn approve_request(
        &self,
        approver: &Manager<Approver>,
        request: &AccessRequest,
        approval: &Approval,
    ) -> Result<(), AppendError> {
        let (caller, decision) = (approver.caller(), approval.decision(approver.caller()));
        let mut entry =
            closing(caller, request, RequestState::Approved, Fact::RequestApproved, decision)
                .decided_on(approver.policy().revision());
        if let Some(plan) = approval.plan() {
            let difference = plan.review.difference.clone();
            entry = entry.followed_by(Entry::of_mappings(caller, &plan.proposed, difference)?);
        }
        self.append(entry).await.map(drop)
    }

    pub async fn deny_request(
        &self,
        approver: &Manager<Approver>,
        request: &AccessRequest,
        decision: Decision,
    ) -> Result<(), AppendError> {
        let entry = closing(
            approver.caller(),
            request,
            RequestState::Denied,
            Fact::RequestDenied,
            decision,
        );
        self.append(entry.decided_on(approver.policy().revision())).await.map(drop)
    }

    pub async fn withdraw_request(
        &self,
        requester: &Caller,
        request: &AccessRequest,
    ) -> Result<(), AppendError> {
        let (state, decision) = (RequestState::Withdrawn, Decision::now(requester.actor()));
        self.append(closing(requester, request, state, Fact::RequestWithdrawn, decision))
            .await
            .map(drop)
    }
}

/// The entry that closes a request if it is still open. The log's lock orders the entries of all
/// replicas, so only one of them is ever written.
fn closing(
    caller: &Caller,
    request: &AccessRequest,
    state: RequestState,
    event: fn(Box<ClosedRequest>) -> Fact,
    decision: Decision,
) -> Entry {
    let closed = ClosedRequest {
        request_id: request.id,
        actor: caller.actor().clone(),
        requester: request.requester.clone(),
        source: request.source.clone(),
        role: request.role.clone(),
        reason: decision.reason.clone(),
        expires_at: decision.expires_at,
        revision: decision.revision,
    };
    Entry::new(event(Box::new(closed)))
        .only_if(Precondition::RequestOpen(request.id))
        .with(Mutation::CloseRequest(request.id, state, Box::new(decision)))
}
