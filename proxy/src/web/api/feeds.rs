//! The routes that stream the log to an auditor.

use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use dq_api::Error;
use dq_api::audit::{ExtendedFilter, FeedLine, QueryFilter, Record, Search};
use dq_common::output::write_json_line;
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::audit::search;
use super::{ApiError, NDJSON, ServiceState};
use crate::policy::{Auditor, Manager};
use crate::web::request::{malformed, query_string};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct After {
    /// Only what came after the record with this `seq`.
    after: Option<u64>,
}

/// Stream every event, oldest first, with what is needed to verify it. For auditors.
#[utoipa::path(get, path = "/v1/audit/events", tag = "manage", params(After),
    responses((status = 200, content_type = "application/x-ndjson", body = Record,
        description = "A record on each line, up to a signed head")))]
pub async fn events(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let after = query_string::<After>(&uri)?.after.unwrap_or_default();
    if search(&uri, &["after"])? != Search::default() {
        return Err(malformed("query string", "the events form a chain, and take no filter").into());
    }
    let log = service.read_log(&auditor, format!("events after {after}"), None).await?;
    log.check_position(after)?;
    // An error aborts the connection, so that no client mistakes a partial log for a complete one.
    Ok(lines(log.into_records(after)))
}

/// Stream the logged queries, oldest first. For auditors.
///
/// With `after`, it stops before the first query that still runs, so that a chain of exports has
/// each query once, with its outcome.
#[utoipa::path(get, path = "/v1/audit/export", tag = "manage", operation_id = "export_queries",
    params(After, QueryFilter, ExtendedFilter),
    responses((status = 200, content_type = "application/x-ndjson", body = FeedLine,
        description = "A query on each line, and then `next` or `error`")))]
pub async fn export(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let (After { after }, search) = (query_string(&uri)?, search(&uri, &["after"])?);
    let position = after.unwrap_or_default();
    let what = format!("an export of the queries after {position}");
    let log = service.read_log(&auditor, what, Some(&search)).await?;
    log.check_position(position)?;
    // Clients of release 0.1.0 do not know the mark of a damaged record, so the stream must fail.
    let mut damage = None;
    Ok(feed(log.into_queries(search, after).map_ok(move |mut batch| {
        for line in &mut batch {
            if let FeedLine::Query(logged) = line {
                damage = damage.take().or_else(|| logged.damage());
            } else if let Some(error) = damage.take() {
                *line = FeedLine::Error(error);
            }
        }
        batch
    })))
}

/// Stream queries as they are refused, end, or have run for a second. For auditors.
#[utoipa::path(get, path = "/v1/audit/follow", tag = "manage", params(After, QueryFilter, ExtendedFilter),
    responses((status = 200, content_type = "application/x-ndjson", body = FeedLine,
        description = "Queries, each batch followed by `next`, until the token expires")))]
pub async fn follow(
    State(service): ServiceState,
    auditor: Manager<Auditor>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let (After { after }, search) = (query_string(&uri)?, search(&uri, &["after"])?);
    Ok(feed(service.follow_log(&auditor, search, after).await?))
}

fn feed(batches: impl Stream<Item = Result<Vec<FeedLine>, Error>> + Send + 'static) -> Response {
    lines(batches.map(|batch| batch.or_else(|error| Ok(vec![FeedLine::Error(error)]))))
}

fn lines<T: Serialize>(
    batches: impl Stream<Item = Result<Vec<T>, Error>> + Send + 'static,
) -> Response {
    let chunks = batches.map_err(std::io::Error::other).map(|batch| {
        let mut chunk = Vec::new();
        batch?.iter().try_for_each(|line| write_json_line(&mut chunk, line)).map(|()| chunk)
    });
    ([(CONTENT_TYPE, NDJSON)], Body::from_stream(chunks)).into_response()
}
