//! Turns HTTP requests into calls to the pipeline.

mod audit;
mod data;
mod extract;
mod failure;
mod mappings;
mod open;
mod openapi;
mod server;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use dq_api::ErrorCode;
use dq_api::text::shorten;

use self::failure::Failure;
pub use self::server::Server;
use crate::pipeline::Service;

type Shared = axum::extract::State<Arc<Service>>;

const NDJSON: &str = "application/x-ndjson";

fn routes(service: Arc<Service>) -> anyhow::Result<Router> {
    let router = Router::new()
        .route("/v1/query", post(data::query))
        .route("/v1/export", post(data::export))
        .route("/v1/explain", post(data::explain))
        .route("/v1/schema", get(data::schema))
        .route("/v1/whoami", get(data::whoami))
        .route("/v1/mappings", get(mappings::read).put(mappings::replace))
        .route("/v1/audit/queries", get(audit::queries))
        .route("/v1/audit/events", get(audit::events))
        .route("/v1/login", get(open::login).with_state(open::login_reply(service.config())?))
        .route("/healthz", get(open::healthz))
        .route("/readyz", get(open::readyz))
        .route("/openapi.json", get(openapi::document))
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method);
    Ok(router.layer(axum::middleware::map_response(mark_private)).with_state(service))
}

async fn no_such_route(uri: Uri) -> Failure {
    let error =
        ErrorCode::NotFound.because(format!("there is no route {}", shorten(uri.path(), 200)));
    error.with_hint("/openapi.json lists the routes").into()
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    let error = ErrorCode::BadRequest.because(format!("{} does not take {method}", uri.path()));
    error.with_hint("/openapi.json lists the routes").into()
}

async fn mark_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
