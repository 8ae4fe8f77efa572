//! The routes that auditors use.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use dq_api::audit::{QueryFilter, QueryPage, Record};
use dq_api::limits::{DEFAULT_AUDIT_PAGE, MAX_AUDIT_PAGE};
use dq_api::{Error, ErrorCode};
use futures_util::stream;
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{malformed, query_string};
use super::{Failure, NDJSON, Shared};
use crate::policy::{Auditor, Manager};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// From 1 to 1,000. The default is 100.
    limit: Option<usize>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct After {
    /// Only the records with a higher `seq`.
    #[serde(default)]
    #[param(required = false)]
    after: u64,
}

/// Search the logged queries, newest first. For auditors.
#[utoipa::path(get, path = "/v1/audit/queries", tag = "manage", params(Paging, QueryFilter),
    responses((status = 200, description = "One page", body = QueryPage)))]
pub async fn queries(
    State(service): Shared,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Json<QueryPage>, Failure> {
    let (Paging { limit, cursor }, filter) = (query_string(&uri)?, filter(&uri)?);
    let limit = limit.unwrap_or(DEFAULT_AUDIT_PAGE);
    if !(1..=MAX_AUDIT_PAGE).contains(&limit) {
        return Err(ErrorCode::BadRequest
            .because(format!("`limit` must be from 1 to {MAX_AUDIT_PAGE}"))
            .into());
    }
    let mut log = service.read_log(&auditor, "queries", Some(&filter)).await?;
    Ok(Json(log.queries(&filter, cursor.as_deref(), limit).await?))
}

/// A misspelled condition is refused: ignoring it would answer another question.
fn filter(uri: &Uri) -> Result<QueryFilter, Error> {
    let pairs: Vec<(String, String)> = query_string(uri)?;
    let conditions = pairs.into_iter().filter(|(key, _)| key != "limit" && key != "cursor");
    QueryFilter::from_pairs(conditions).map_err(|cause| malformed("query string", &cause))
}

/// Stream every event, oldest first, with what is needed to verify it. For auditors.
#[utoipa::path(get, path = "/v1/audit/events", tag = "manage", params(After),
    responses((status = 200, content_type = "application/x-ndjson", body = Record,
        description = "A record on each line, up to a signed head")))]
pub async fn events(
    State(service): Shared,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Response, Failure> {
    let After { after } = query_string(&uri)?;
    let log = service.read_log(&auditor, format!("events after {after}"), None).await?;
    // An error breaks the connection, so that no client takes a part for the whole.
    let pages = stream::try_unfold((log, after), |(mut log, after)| async move {
        let records = log.records(after).await?;
        let Some(last) = records.last().map(|record| record.seq) else { return Ok(None) };
        let mut lines = Vec::new();
        for record in &records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        anyhow::Ok(Some((lines, (log, last))))
    });
    Ok(([(CONTENT_TYPE, NDJSON)], Body::from_stream(pages)).into_response())
}
