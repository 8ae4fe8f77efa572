//! The routes of an access review.

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use dq_api::audit::{
    CallerOrder, CallerReport, ExtendedFilter, QueryFilter, UnusedMappings, parse_time,
};
use dq_api::mapping::{WhoCan, WhoCanRequest};
use serde::Deserialize;
use utoipa::IntoParams;

use super::audit::search;
use super::{ApiError, ServiceState};
use crate::policy::{Auditor, Manager, Reader};
use crate::web::request::{malformed, query_string};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sorting {
    /// `rows`, which is the default, `bytes`, `queries` or `unusual`.
    sort: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Since {
    /// A timestamp, a date or an age. The default is `90d`.
    since: Option<String>,
}

/// Compare what each caller received with their usual day. For auditors.
///
/// Without `since`, it covers seven days.
#[utoipa::path(get, path = "/v1/audit/callers", tag = "manage",
    params(Sorting, QueryFilter, ExtendedFilter),
    responses((status = 200, description = "Every caller with a query in that time", body = CallerReport)))]
pub async fn callers(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<CallerReport>, ApiError> {
    let Sorting { sort } = query_string(&uri)?;
    let order = sort.map_or(Ok(CallerOrder::Rows), |text| text.parse());
    let order = order.map_err(|cause| malformed("query string", &cause))?;
    Ok(Json(service.caller_report(&auditor, search(&uri, &["sort"])?, order).await?))
}

/// List the grants through which no query has come since a time. For auditors.
#[utoipa::path(get, path = "/v1/audit/unused-mappings", tag = "manage", params(Since),
    responses((status = 200, description = "The unused grants", body = UnusedMappings)))]
pub async fn unused_mappings(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<UnusedMappings>, ApiError> {
    let Since { since } = query_string(&uri)?;
    let since = since.as_deref().map(parse_time).transpose();
    let since = since.map_err(|cause| malformed("query string", &format!("since: {cause}")))?;
    Ok(Json(service.unused_mappings(&auditor, since).await?))
}

/// List the roles whose grants reach a table or a column, and their mappings. For admins and auditors.
#[utoipa::path(get, path = "/v1/mappings/who-can", tag = "manage", params(WhoCanRequest),
    responses((status = 200, description = "The source's roles", body = WhoCan)))]
pub async fn who_can(
    State(service): ServiceState,
    reader: Manager<Reader>,
    uri: Uri,
) -> Result<Json<WhoCan>, ApiError> {
    Ok(Json(service.who_can(&reader, &query_string(&uri)?).await?))
}
