//! The routes that search, summarise and verify the audit log.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use dq_api::audit::{
    Anchor, Bucket, ExtendedFilter, LoggedQuery, Outcome, QueryFilter, QueryPage, Search,
    SignedHead, Step, Summary, Verdict,
};
use dq_api::limits::{DEFAULT_AUDIT_PAGE, MAX_AUDIT_PAGE, MAX_REQUEST_BYTES};
use dq_api::{Error, QueryId};
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{json_body, last_segment, page_limit};
use super::{ApiError, ServiceState};
use crate::policy::{Auditor, Manager};
use crate::store::Order;
use crate::web::request::{cursor, malformed, query_string};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// From 1 to 1,000. The default is 100.
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Begin with the oldest query, and go forward. Send it again with each `cursor`.
    oldest_first: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Steps {
    /// The default is `day`.
    step: Option<Step>,
}

/// Parses the filter in a query string, skipping the keys `others`. An unknown key is refused,
/// because ignoring a misspelled filter would give a misleading answer.
pub fn search(uri: &Uri, others: &[&str]) -> Result<Search, Error> {
    let pairs: Vec<(String, String)> = query_string(uri)?;
    let conditions = pairs.into_iter().filter(|(key, _)| !others.contains(&key.as_str()));
    Search::from_pairs(conditions).map_err(|cause| malformed("query string", &cause))
}

/// Search the logged queries, newest first. For auditors.
#[utoipa::path(get, path = "/v1/audit/queries", tag = "manage", params(Paging, QueryFilter, ExtendedFilter),
    responses((status = 200, description = "One page", body = QueryPage)))]
pub async fn queries(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<QueryPage>, ApiError> {
    let Paging { limit, cursor: from, oldest_first } = query_string(&uri)?;
    let search = search(&uri, &["limit", "cursor", "oldest_first"])?;
    let limit = page_limit(limit, DEFAULT_AUDIT_PAGE, MAX_AUDIT_PAGE)?;
    let order = if oldest_first == Some(true) { Order::OldestFirst } else { Order::NewestFirst };
    let from = from.as_deref().map(cursor).transpose()?;
    let mut log = service.read_log(&auditor, "queries", Some(&search)).await?;
    let mut page = log.queries(&search, order, from, limit).await?;
    if from.is_none() {
        page.omissions.unjudged = log.unjudged_for_page(&search).await?;
        if search.filter.outcome == Some(Outcome::Refused) || search.extended.error.is_some() {
            page.omissions.only_counted = log.only_counted(&search).await?;
        }
    }
    Ok(Json(page))
}

/// Read one logged query. For auditors.
#[utoipa::path(get, path = "/v1/audit/queries/{query_id}", tag = "manage",
    operation_id = "logged_query", params(("query_id" = QueryId, Path)),
    responses((status = 200, description = "The query", body = LoggedQuery)))]
pub async fn query(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<LoggedQuery>, ApiError> {
    Ok(Json(service.logged_query(&auditor, last_segment(&uri)?).await?))
}

/// Count the logged queries by caller, table, outcome and day. For auditors.
#[utoipa::path(get, path = "/v1/audit/summary", tag = "manage", params(QueryFilter, ExtendedFilter),
    responses((status = 200, description = "The counts", body = Summary)))]
pub async fn summary(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<Summary>, ApiError> {
    let search = search(&uri, &[])?;
    let mut log = service.read_log(&auditor, "a summary", Some(&search)).await?;
    Ok(Json(log.summary(&search).await?))
}

/// Count the logged queries in each minute, hour or day, for a chart. For auditors.
#[utoipa::path(get, path = "/v1/audit/timeline", tag = "manage", params(Steps, QueryFilter, ExtendedFilter),
    responses((status = 200, description = "Those that have queries, oldest first", body = [Bucket])))]
pub async fn timeline(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<Vec<Bucket>>, ApiError> {
    let (Steps { step }, search) = (query_string(&uri)?, search(&uri, &["step"])?);
    let mut log = service.read_log(&auditor, "a timeline", Some(&search)).await?;
    Ok(Json(log.timeline(&search, step.unwrap_or_default()).await?))
}

/// Read the newest record's number, hash and signature. For auditors.
#[utoipa::path(get, path = "/v1/audit/head", tag = "manage",
    responses((status = 200, description = "The head", body = SignedHead)))]
pub async fn head(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
) -> Result<Json<SignedHead>, ApiError> {
    Ok(Json(service.read_log(&auditor, "the head", None).await?.signed_head()?))
}

/// Have the proxy verify its own log. For auditors.
#[utoipa::path(post, path = "/v1/audit/verify", tag = "manage", request_body = Anchor,
    responses((status = 200, description = "What it found", body = Verdict)))]
pub async fn verify(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    body: Body,
) -> Result<Json<Verdict>, ApiError> {
    let anchor = json_body(body, MAX_REQUEST_BYTES).await?;
    Ok(Json(service.verify_log(&auditor, anchor).await?))
}
