//! The routes that admins use.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dq_api::limits::MAX_MAPPINGS_BYTES;
use dq_api::mapping::Mappings;

use super::extract::json_body;
use super::{Failure, Shared};
use crate::policy::{Admin, Manager, Reader};

/// Read the mappings. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings", tag = "manage", operation_id = "read_mappings",
    responses((status = 200, description = "The current revision", body = Mappings)))]
pub async fn read(reader: Manager<Reader>) -> Response {
    Json(reader.policy().mappings()).into_response()
}

/// Replace the mappings, if they are still at the revision given. For admins.
#[utoipa::path(put, path = "/v1/mappings", tag = "manage", operation_id = "replace_mappings",
    request_body = Mappings,
    responses((status = 200, description = "The state found after the change", body = Mappings)))]
pub async fn replace(
    State(service): Shared,
    admin: Manager<Admin>,
    body: Body,
) -> Result<Json<Mappings>, Failure> {
    let proposed = json_body(body, MAX_MAPPINGS_BYTES).await?;
    Ok(Json(service.change_mappings(&admin, &proposed).await?))
}
