//! What an approver does with the requests for their roles.

use dq_api::access_request::{RequestPage, RequestStatus};
use dq_api::{Error, RequestId};

use super::{MAX_ATTEMPTS, RequestListing, is_saved, kept_changing, unconfirmed};
use crate::policy::{Approver, Manager};
use crate::service::Service;
use crate::store::RequestFilter;

#[derive(Clone, Copy)]
pub enum Verdict<'a> {
    Approve,
    Deny { reason: Option<&'a str> },
}

impl Service {
    pub async fn requests_to_decide(
        &self,
        approver: &Manager<Approver>,
        listing: RequestListing,
    ) -> Result<RequestPage, Error> {
        self.list_requests(visible_to(approver), listing, |it| approver.request_status(it)).await
    }

    pub async fn request_to_decide(
        &self,
        approver: &Manager<Approver>,
        id: RequestId,
    ) -> Result<RequestStatus, Error> {
        Ok(approver.request_status(&self.find_request(visible_to(approver), id).await?))
    }

    /// Saves the decision, and gives the request and the requester's access as they are afterwards.
    pub async fn decide_request(
        &self,
        approver: &Manager<Approver>,
        id: RequestId,
        verdict: Verdict<'_>,
    ) -> Result<RequestStatus, Error> {
        let decided = self.save_decision(approver, id, verdict).await;
        let verb = if matches!(verdict, Verdict::Approve) { "approve" } else { "deny" };
        self.log_if_refused(approver.caller(), &format!("{verb} request {id}"), decided).await?;
        let afterwards = async {
            let stored = self.find_request(visible_to(approver), id).await?;
            Ok::<_, Error>(self.policies.current().await?.request_status(&stored))
        };
        afterwards.await.map_err(|_| unconfirmed())
    }

    async fn save_decision(
        &self,
        approver: &Manager<Approver>,
        id: RequestId,
        verdict: Verdict<'_>,
    ) -> Result<(), Error> {
        let mut checked_again = None;
        for _ in 0..MAX_ATTEMPTS {
            let approver = checked_again.as_ref().unwrap_or(approver);
            let stored = self.find_request(visible_to(approver), id).await?;
            let written = match verdict {
                Verdict::Approve => {
                    let approval = approver.approval(&stored)?;
                    self.audit.approve_request(approver, &stored.request, &approval).await
                }
                Verdict::Deny { reason } => {
                    let decision = approver.denial(&stored, reason)?;
                    self.audit.deny_request(approver, &stored.request, decision).await
                }
            };
            if is_saved(written)? {
                return Ok(());
            }
            // What came first may have closed the request, or blocked the requester or the approver.
            checked_again = Some(self.policies.current().await?.manager(approver.caller())?);
        }
        Err(kept_changing())
    }
}

fn visible_to(approver: &Manager<Approver>) -> RequestFilter<'_> {
    RequestFilter { roles: Some(approver.roles()), ..RequestFilter::default() }
}
