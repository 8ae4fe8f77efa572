//! The routes that admins use.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{AppendHeaders, IntoResponse, Response};
use dq_api::Revision;
use dq_api::limits::{
    DEFAULT_HISTORY_PAGE, MAX_HISTORY_PAGE, MAX_MAPPINGS_BYTES, MAX_REQUEST_BYTES,
};
use dq_api::mapping::{
    AccessCheck, Edit, EditReply, EditRequest, History, Mappings, MarkedMappings, Review,
    SimulatedLogin,
};
use dq_api::text::shorten;
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{json_body, last_segment, page_limit};
use super::{ApiError, ServiceState};
use crate::policy::{Admin, Manager, Reader};
use crate::web::request::query_string;

/// Gateways limit the size of a reply's headers.
const MAX_WARNING_HEADERS: usize = 5;
const MAX_WARNING_BYTES: usize = 400;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// From 1 to 100. The default is 20.
    limit: Option<usize>,
    /// The `next` of the page before.
    before: Option<Revision>,
}

/// Read the mappings. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings", tag = "manage", operation_id = "read_mappings",
    responses((status = 200, description = "The current revision", body = Mappings)))]
pub async fn read(reader: Manager<Reader>) -> Response {
    Json(reader.policy().mappings()).into_response()
}

/// Replace the mappings, if they are still at the revision given. For admins.
#[utoipa::path(put, path = "/v1/mappings", tag = "manage", operation_id = "replace_mappings",
    request_body = Mappings,
    responses((status = 200, description = "The state found after the change", body = Mappings,
        headers(("dq-warning" = String, description = "One for each of the first five warnings")))))]
pub async fn replace(
    State(service): ServiceState,
    admin: Manager<Admin>,
    body: Body,
) -> Result<Response, ApiError> {
    let (found, review) = service.replace_mappings(&admin, &replacement(body).await?).await?;
    // The warnings are headers, because clients of 0.1.0 refuse any other field in the body.
    let warnings = review.warnings.iter().take(MAX_WARNING_HEADERS).map(|warning| {
        let ascii = warning.message.escape_default().to_string();
        ("dq-warning", shorten(&ascii, MAX_WARNING_BYTES).replace('…', "..."))
    });
    Ok((AppendHeaders(warnings), Json(found)).into_response())
}

/// Reads the body of a `PUT`. A block that it leaves out is lifted.
async fn replacement(body: Body) -> Result<EditRequest, ApiError> {
    let Mappings { revision, mappings } = json_body(body, MAX_MAPPINGS_BYTES).await?;
    Ok(EditRequest { edit: Edit::ReplaceAll(mappings), revision: Some(revision), unblock: true })
}

/// Add, change or remove a mapping, or block or unblock someone. For admins.
#[utoipa::path(post, path = "/v1/mappings/edit", tag = "manage", operation_id = "edit_mappings",
    request_body = EditRequest,
    responses((status = 200, description = "What it changed", body = EditReply)))]
pub async fn edit(
    State(service): ServiceState,
    admin: Manager<Admin>,
    body: Body,
) -> Result<Json<EditReply>, ApiError> {
    Ok(Json(service.edit_mappings(&admin, &json_body(body, MAX_MAPPINGS_BYTES).await?).await?))
}

/// Check an edit, and change nothing. For admins and auditors.
#[utoipa::path(post, path = "/v1/mappings/edit/review", tag = "manage",
    operation_id = "review_edit", request_body = EditRequest,
    responses((status = 200, description = "What it would change", body = Review)))]
pub async fn review_edit(reader: Manager<Reader>, body: Body) -> Result<Json<Review>, ApiError> {
    Ok(Json(reader.plan(&json_body(body, MAX_MAPPINGS_BYTES).await?)?.review))
}

/// Read the mappings, with marks on those that have no effect. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings/status", tag = "manage", operation_id = "mappings_status",
    responses((status = 200, description = "The current revision", body = MarkedMappings)))]
pub async fn status(reader: Manager<Reader>) -> Json<MarkedMappings> {
    Json(reader.policy().marked())
}

/// List who changed what and when, newest first. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings/revisions", tag = "manage", params(Paging),
    operation_id = "mappings_history",
    responses((status = 200, description = "One page", body = History)))]
pub async fn history(
    State(service): ServiceState,
    reader: Manager<Reader>,
    uri: Uri,
) -> Result<Json<History>, ApiError> {
    let Paging { limit, before } = query_string(&uri)?;
    let limit = page_limit(limit, DEFAULT_HISTORY_PAGE, MAX_HISTORY_PAGE)?;
    Ok(Json(service.mapping_history(&reader, before, limit).await?))
}

/// Read the mappings as they once were. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings/revisions/{revision}", tag = "manage",
    operation_id = "read_revision", params(("revision" = Revision, Path)),
    responses((status = 200, description = "That revision", body = Mappings)))]
pub async fn revision(
    State(service): ServiceState,
    reader: Manager<Reader>,
    uri: Uri,
) -> Result<Json<Mappings>, ApiError> {
    Ok(Json(service.mappings_at(&reader, Revision(last_segment(&uri)?)).await?))
}

/// Check a replacement as `PUT` would, and change nothing. For admins and auditors.
#[utoipa::path(post, path = "/v1/mappings/review", tag = "manage", operation_id = "review_mappings",
    request_body = Mappings,
    responses((status = 200, description = "What it would change", body = Review)))]
pub async fn review(reader: Manager<Reader>, body: Body) -> Result<Json<Review>, ApiError> {
    Ok(Json(reader.plan(&replacement(body).await?)?.review))
}

/// Ask what a login would get, and through which mappings. For admins and auditors.
#[utoipa::path(post, path = "/v1/mappings/test", tag = "manage", operation_id = "test_login",
    request_body = SimulatedLogin,
    responses((status = 200, description = "Its access", body = AccessCheck)))]
pub async fn test(reader: Manager<Reader>, body: Body) -> Result<Json<AccessCheck>, ApiError> {
    Ok(Json(reader.policy().check_access(&json_body(body, MAX_REQUEST_BYTES).await?)?))
}
