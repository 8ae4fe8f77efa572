//! What a person does with their own requests, with a query token.

use std::sync::Arc;

use dq_api::access_request::{NewRequest, Person, RequestPage, RequestStatus};
use dq_api::{Error, ErrorCode, RequestId};

use super::{MAX_ATTEMPTS, RequestListing, is_saved, kept_changing, unconfirmed};
use crate::audit::AppendError;
use crate::auth::Caller;
use crate::policy::{Policy, check_open};
use crate::service::Service;
use crate::store::{RequestFilter, RequestLimits};

const LIMITS: RequestLimits = RequestLimits { open: 5, recent: 50 };

impl Service {
    pub async fn open_request(
        &self,
        caller: &Caller,
        new: &NewRequest,
    ) -> Result<RequestStatus, Error> {
        let opened = async {
            let mut policy = self.admit_requester(caller).await?;
            for _ in 0..MAX_ATTEMPTS {
                let stored = policy.new_request(caller, new)?;
                match self.audit.open_request(caller, &stored, policy.revision(), LIMITS).await {
                    Err(AppendError::TooManyRequests) => return Err(too_many()),
                    written if is_saved(written)? => return Ok(policy.request_status(&stored)),
                    _ => policy = self.policies.current().await?,
                }
            }
            Err(kept_changing())
        };
        self.log_if_refused(caller, "request a role", opened.await).await
    }

    pub async fn own_requests(
        &self,
        caller: &Caller,
        listing: RequestListing,
    ) -> Result<RequestPage, Error> {
        let admitted = self.admit_requester(caller).await;
        let policy = self.log_if_refused(caller, "list own requests", admitted).await?;
        let person = caller.actor().into();
        self.list_requests(made_by(&person), listing, |it| policy.request_status(it)).await
    }

    pub async fn withdraw_request(
        &self,
        caller: &Caller,
        id: RequestId,
    ) -> Result<RequestStatus, Error> {
        let withdrawn = async {
            let (policy, person) = (self.admit_requester(caller).await?, caller.actor().into());
            let before = self.find_request(made_by(&person), id).await?;
            check_open(&before)?;
            let is_saved = is_saved(self.audit.withdraw_request(caller, &before.request).await)?;
            let after = self.find_request(made_by(&person), id).await.map_err(|_| unconfirmed())?;
            if !is_saved {
                return Err(check_open(&after).err().unwrap_or_else(unconfirmed));
            }
            Ok(policy.request_status(&after))
        };
        self.log_if_refused(caller, &format!("withdraw request {id}"), withdrawn.await).await
    }

    /// Each call counts as a query against the caller's rate limit.
    async fn admit_requester(&self, caller: &Caller) -> Result<Arc<Policy>, Error> {
        self.caller_limits.charge(caller, &self.config.limits, 0)?;
        let policy = self.policies.current().await?;
        policy.check_requester(caller)?;
        Ok(policy)
    }
}

fn made_by(person: &Person) -> RequestFilter<'_> {
    RequestFilter { requester: Some(person), ..RequestFilter::default() }
}

fn too_many() -> Error {
    let RequestLimits { open, recent } = LIMITS;
    let error = ErrorCode::Forbidden
        .because(format!("a login may have {open} open requests, and make {recent} in 24 hours"))
        .with_hint("see `dqctl requests list --mine`, and `dqctl requests withdraw ID`");
    Error { cause: Some("too_many_requests".into()), ..error }
}
