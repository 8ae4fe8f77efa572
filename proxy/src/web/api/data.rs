//! The routes that agents use.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use dq_api::query::{ExplainReply, ExportEnd, ExportHead, QueryReply, QueryRequest};
use dq_api::schema::{SchemaReply, SchemaRequest};
use dq_api::values::ValuesReply;
use dq_api::whoami::Whoami;
use dq_api::{Error, ErrorCode};
use futures_util::{StreamExt, stream};

use super::caller_body::CallerBody;
use super::{ApiError, NDJSON, ServiceState};
use crate::auth::Caller;
use crate::web::request::{malformed, query_string};

/// Run one SELECT, and get its rows.
#[utoipa::path(post, path = "/v1/query", tag = "data", request_body = QueryRequest,
    responses((status = 200, description = "The result", body = QueryReply)))]
pub async fn query(
    State(service): ServiceState,
    body: CallerBody<QueryRequest>,
) -> Result<Response, ApiError> {
    Ok(json_chunks(service.query(body.caller, body.request).await?))
}

fn json_chunks(chunks: Vec<Bytes>) -> Response {
    let length = chunks.iter().map(Bytes::len).sum::<usize>().into();
    let json = HeaderValue::from_static("application/json");
    let body = Body::from_stream(stream::iter(chunks).map(Ok::<_, Infallible>));
    ([(CONTENT_TYPE, json), (CONTENT_LENGTH, length)], body).into_response()
}

/// Run one SELECT, and stream all of its rows.
#[utoipa::path(post, path = "/v1/export", tag = "data", request_body = QueryRequest,
    responses((status = 200, content_type = "application/x-ndjson", body = ExportHead,
        description = "An `ExportHead`, an array of cells for each row, and an `ExportEnd`, each on a line")))]
pub async fn export(
    State(service): ServiceState,
    body: CallerBody<QueryRequest>,
) -> Result<Response, ApiError> {
    let (mut chunks, hangup) = service.export(body.caller, body.request);
    // The response waits for the first chunk, so that an error before any row gets its own HTTP
    // status.
    let lost = || ErrorCode::Unavailable.because("dq failed while it ran the query");
    let first = chunks.recv().await.ok_or_else(lost)??;
    let rest = stream::poll_fn(move |context| {
        let _cancels_when_the_body_is_dropped = &hangup;
        chunks.poll_recv(context)
    });
    let pieces = stream::iter([Ok(first)]).chain(rest.map(|chunk| chunk.or_else(last_line)));
    Ok(([(CONTENT_TYPE, NDJSON)], Body::from_stream(pieces)).into_response())
}

fn last_line(error: Error) -> serde_json::Result<Bytes> {
    Ok((serde_json::to_string(&ExportEnd::Error(error))? + "\n").into())
}

/// Get the plan of a SELECT without running it.
#[utoipa::path(post, path = "/v1/explain", tag = "data", request_body = QueryRequest,
    responses((status = 200, description = "The plan", body = ExplainReply)))]
pub async fn explain(
    State(service): ServiceState,
    body: CallerBody<QueryRequest>,
) -> Result<Response, ApiError> {
    Ok(json_chunks(service.explain(body.caller, body.request).await?))
}

/// List the tables and columns that the role may read.
#[utoipa::path(get, path = "/v1/schema", tag = "data",
    params(
        ("table" = Option<Vec<String>>, Query, description = "In any letter case, with or without its schema"),
        ("search" = Option<String>, Query, description = "A word in a name or a comment"),
        ("samples" = Option<bool>, Query, description = "Adds a query for `/v1/values` for each named table"),
        ("source" = Option<String>, Query),
        ("role" = Option<String>, Query),
        ("session" = Option<String>, Query)),
    responses((status = 200, description = "The tables", body = SchemaReply)))]
pub async fn schema(
    State(service): ServiceState,
    caller: Caller,
    uri: Uri,
) -> Result<Response, ApiError> {
    let request = SchemaRequest::from_pairs(query_string(&uri)?);
    let request = request.map_err(|cause| malformed("query string", &cause))?;
    Ok(json_chunks(service.schema(caller, request).await?))
}

/// Run one SELECT, and get the common values of each column in its first 10,000 rows.
#[utoipa::path(post, path = "/v1/values", tag = "data", request_body = QueryRequest,
    responses((status = 200, description = "The summary", body = ValuesReply)))]
pub async fn values(
    State(service): ServiceState,
    body: CallerBody<QueryRequest>,
) -> Result<Response, ApiError> {
    Ok(json_chunks(service.values(body.caller, body.request).await?))
}

/// Who the token says the caller is, and the roles that they may use.
#[utoipa::path(get, path = "/v1/whoami", tag = "data",
    responses((status = 200, description = "The caller", body = Whoami)))]
pub async fn whoami(
    State(service): ServiceState,
    caller: Caller,
) -> Result<Json<Whoami>, ApiError> {
    Ok(Json(service.whoami(&caller).await?))
}
