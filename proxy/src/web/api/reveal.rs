//! The routes that turn pseudonyms into values, and back. Values travel only in bodies.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use dq_api::ErrorCode;
use dq_api::limits::{MAX_REQUEST_BYTES, MAX_REVEAL_BYTES};
use dq_api::reveal::{PseudonymReply, PseudonymRequest, RevealReply, RevealRequest};
use serde::de::DeserializeOwned;

use super::extract::json_body;
use super::{ApiError, ServiceState};
use crate::policy::{Manager, Revealer};
use crate::service::Service;

/// Get the values behind pseudonyms. For those in the source's `reveal.who`.
#[utoipa::path(post, path = "/v1/reveal", tag = "reveal", operation_id = "reveal",
    request_body = RevealRequest,
    responses((status = 200, description = "The values that were found", body = RevealReply)))]
pub async fn values(
    State(service): ServiceState,
    revealer: Manager<Revealer>,
    body: Body,
) -> Result<Json<RevealReply>, ApiError> {
    let form = "`source`, `reason`, and `pseudonyms`, each a domain, `_` and 16 hex digits";
    let request = read(&service, &revealer, "/v1/reveal", body, MAX_REVEAL_BYTES, form).await?;
    Ok(Json(service.reveal(&revealer, &request).await?))
}

/// Get the pseudonym of a value. For those in the source's `reveal.who`.
#[utoipa::path(post, path = "/v1/pseudonym", tag = "reveal", operation_id = "pseudonym",
    request_body = PseudonymRequest,
    responses((status = 200, description = "The pseudonym", body = PseudonymReply)))]
pub async fn pseudonym(
    State(service): ServiceState,
    revealer: Manager<Revealer>,
    body: Body,
) -> Result<Json<PseudonymReply>, ApiError> {
    let form = "the strings `source`, `reason`, `domain` and `value`";
    let request = read(&service, &revealer, "/v1/pseudonym", body, MAX_REQUEST_BYTES, form).await?;
    Ok(Json(service.pseudonym(&revealer, &request).await?))
}

/// Reads the body, and logs its refusal. The parser's own message could quote a value, so the error
/// gives the expected `form` instead.
async fn read<T: DeserializeOwned>(
    service: &Service,
    revealer: &Manager<Revealer>,
    route: &str,
    body: Body,
    max_bytes: usize,
    form: &str,
) -> Result<T, ApiError> {
    let error = match json_body(body, max_bytes).await {
        Ok(request) => return Ok(request),
        Err(error) if error.code == ErrorCode::TooLarge => error,
        Err(error) => error.code.because(format!("the body must be JSON with exactly {form}")),
    };
    Err(service.log_refusal(revealer.caller(), &format!("POST {route}"), error).await.into())
}
