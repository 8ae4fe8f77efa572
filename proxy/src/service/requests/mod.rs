//! Requests for a role, for both the API and the console.

mod approver;
mod requester;

use dq_api::access_request::{RequestPage, RequestStatus};
use dq_api::{Error, ErrorCode, RequestId};
use serde::Deserialize;
use utoipa::IntoParams;

pub use self::approver::Verdict;
use super::Service;
use crate::audit::AppendError;
use crate::store::{self, RequestFilter, StoredRequest};

const PAGE_REQUESTS: usize = 50;
/// An attempt fails only when another change was saved first.
const MAX_ATTEMPTS: usize = 50;

/// Which requests to list.
#[derive(Clone, Copy, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RequestListing {
    /// Also lists the requests of the last 30 days that are no longer open.
    #[serde(default)]
    pub all: bool,
    /// The `next` of the page before.
    pub before: Option<RequestId>,
}

impl Service {
    /// Finds a request among those that `visible` allows. Any other is reported as missing.
    async fn find_request(
        &self,
        visible: RequestFilter<'_>,
        id: RequestId,
    ) -> Result<StoredRequest, Error> {
        let found = self.read_requests(&RequestFilter { id: Some(id), ..visible }, 1).await?.pop();
        found.ok_or_else(|| {
            ErrorCode::NotFound.because(format!("there is no request {id} that this login may see"))
        })
    }

    async fn list_requests(
        &self,
        visible: RequestFilter<'_>,
        RequestListing { all, before }: RequestListing,
        status: impl Fn(&StoredRequest) -> RequestStatus,
    ) -> Result<RequestPage, Error> {
        let filter = RequestFilter { only_open: !all, before, ..visible };
        let mut found = self.read_requests(&filter, PAGE_REQUESTS + 1).await?;
        let has_more = found.len() > PAGE_REQUESTS;
        found.truncate(PAGE_REQUESTS);
        let next = found.last().filter(|_| has_more).map(|last| last.request.id);
        Ok(RequestPage { requests: found.iter().map(status).collect(), next })
    }

    async fn read_requests(
        &self,
        filter: &RequestFilter<'_>,
        limit: usize,
    ) -> Result<Vec<StoredRequest>, Error> {
        let read = async { self.connect_to_store().await?.requests(filter, limit).await };
        store::with_timeout(read).await.map_err(store::unavailable)
    }
}

/// Whether a step was saved. If not, something else was saved first, and it must be decided again.
fn is_saved(written: Result<(), AppendError>) -> Result<bool, Error> {
    match written {
        Ok(()) => Ok(true),
        Err(AppendError::Stale) => Ok(false),
        Err(_) => Err(unconfirmed()),
    }
}

fn unconfirmed() -> Error {
    ErrorCode::Unavailable
        .because("the store did not confirm this, so it may or may not have been saved")
        .with_hint("list the requests before you repeat it")
}

fn kept_changing() -> Error {
    ErrorCode::Conflict
        .because("the mappings kept changing, so nothing was saved")
        .with_hint("try again")
}
