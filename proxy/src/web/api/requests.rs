//! The routes for requesting a role, and for deciding such requests.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use dq_api::access_request::{Denial, NewRequest, RequestPage, RequestStatus};
use dq_api::limits::MAX_REQUEST_BYTES;
use dq_api::{Error, RequestId};

use super::caller_body::CallerBody;
use super::extract::{json_body, last_segment};
use super::{ApiError, ServiceState};
use crate::auth::Caller;
use crate::policy::{Approver, Manager};
use crate::service::{RequestListing, Verdict};
use crate::web::request::{malformed, query_string, read_body};

type StatusReply = Result<Json<RequestStatus>, ApiError>;

/// Ask for a role, for a time. It takes a query token.
#[utoipa::path(post, path = "/v1/requests", tag = "requests", operation_id = "open_request",
    request_body = NewRequest,
    responses((status = 200, description = "The open request", body = RequestStatus)))]
pub async fn open(State(service): ServiceState, body: CallerBody<NewRequest>) -> StatusReply {
    Ok(Json(service.open_request(&body.caller, &body.request).await?))
}

/// List your own requests. It takes a query token.
#[utoipa::path(get, path = "/v1/requests/mine", tag = "requests", operation_id = "own_requests",
    params(RequestListing), responses((status = 200, description = "One page", body = RequestPage)))]
pub async fn mine(
    State(service): ServiceState,
    caller: Caller,
    uri: Uri,
) -> Result<Json<RequestPage>, ApiError> {
    Ok(Json(service.own_requests(&caller, query_string(&uri)?).await?))
}

/// Withdraw an open request of your own. It takes a query token.
#[utoipa::path(post, path = "/v1/requests/{id}/withdraw", tag = "requests",
    operation_id = "withdraw_request", params(("id" = RequestId, Path)),
    responses((status = 200, description = "The state afterwards", body = RequestStatus)))]
pub async fn withdraw(State(service): ServiceState, caller: Caller, uri: Uri) -> StatusReply {
    Ok(Json(service.withdraw_request(&caller, id_before_verb(&uri)?).await?))
}

/// List the requests for the roles that you approve. For approvers.
#[utoipa::path(get, path = "/v1/requests", tag = "requests", operation_id = "list_requests",
    params(RequestListing), responses((status = 200, description = "One page", body = RequestPage)))]
pub async fn list(
    State(service): ServiceState,
    approver: Manager<Approver>,
    uri: Uri,
) -> Result<Json<RequestPage>, ApiError> {
    Ok(Json(service.requests_to_decide(&approver, query_string(&uri)?).await?))
}

/// Read one request. For the approvers of its role.
#[utoipa::path(get, path = "/v1/requests/{id}", tag = "requests", operation_id = "read_request",
    params(("id" = RequestId, Path)),
    responses((status = 200, description = "The request", body = RequestStatus)))]
pub async fn read(
    State(service): ServiceState,
    approver: Manager<Approver>,
    uri: Uri,
) -> StatusReply {
    Ok(Json(service.request_to_decide(&approver, last_segment(&uri)?).await?))
}

/// Give the requester the role, for the time that they asked for. For the approvers of that role.
#[utoipa::path(post, path = "/v1/requests/{id}/approve", tag = "requests",
    operation_id = "approve_request", params(("id" = RequestId, Path)),
    responses((status = 200, description = "The state afterwards", body = RequestStatus)))]
pub async fn approve(
    State(service): ServiceState,
    approver: Manager<Approver>,
    uri: Uri,
) -> StatusReply {
    Ok(Json(service.decide_request(&approver, id_before_verb(&uri)?, Verdict::Approve).await?))
}

/// Deny a request. For the approvers of its role.
#[utoipa::path(post, path = "/v1/requests/{id}/deny", tag = "requests",
    operation_id = "deny_request", params(("id" = RequestId, Path)), request_body = Option<Denial>,
    responses((status = 200, description = "The state afterwards", body = RequestStatus)))]
pub async fn deny(
    State(service): ServiceState,
    approver: Manager<Approver>,
    uri: Uri,
    body: Body,
) -> StatusReply {
    let Denial { reason } = match read_body(body, MAX_REQUEST_BYTES).await? {
        body if body.is_empty() => Denial::default(),
        body => json_body(body.into(), MAX_REQUEST_BYTES).await?,
    };
    let verdict = Verdict::Deny { reason: reason.as_deref() };
    Ok(Json(service.decide_request(&approver, id_before_verb(&uri)?, verdict).await?))
}

fn id_before_verb(uri: &Uri) -> Result<RequestId, Error> {
    let segment = uri.path().rsplit('/').nth(1).unwrap_or_default();
    segment.parse().map_err(|cause| malformed("path", &cause))
}
