//! Turns HTTP requests into calls to the pipeline.

mod audit;
mod data;
pub mod extract;
mod failure;
mod feeds;
mod listener;
mod mappings;
mod metrics;
mod open;
mod openapi;
mod paced;
mod server;
pub mod tls;

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, Uri};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use dq_api::ErrorCode;
use dq_api::text::shorten;

use self::failure::Failure;
pub use self::metrics::serve_metrics;
pub use self::server::Server;
use crate::console::{self, Invitation};
use crate::service::Service;
use crate::telemetry;

type Shared = axum::extract::State<Arc<Service>>;

const NDJSON: &str = "application/x-ndjson";

fn routes(service: Arc<Service>, invitation: Option<Invitation>) -> anyhow::Result<Router> {
    let router = Router::new()
        .route("/v1/query", post(data::query))
        .route("/v1/export", post(data::export))
        .route("/v1/explain", post(data::explain))
        .route("/v1/schema", get(data::schema))
        .route("/v1/whoami", get(data::whoami))
        .route("/v1/mappings", get(mappings::read).put(mappings::replace))
        .route("/v1/mappings/status", get(mappings::status))
        .route("/v1/mappings/revisions", get(mappings::history))
        .route("/v1/mappings/revisions/{revision}", get(mappings::revision))
        .route("/v1/mappings/review", post(mappings::review))
        .route("/v1/mappings/test", post(mappings::test))
        .route("/v1/audit/queries", get(audit::queries))
        .route("/v1/audit/queries/{query_id}", get(audit::query))
        .route("/v1/audit/summary", get(audit::summary))
        .route("/v1/audit/timeline", get(audit::timeline))
        .route("/v1/audit/head", get(audit::head))
        .route("/v1/audit/verify", post(audit::verify))
        .route("/v1/audit/events", get(feeds::events))
        .route("/v1/audit/export", get(feeds::export))
        .route("/v1/audit/follow", get(feeds::follow))
        .route("/v1/login", get(open::login).with_state(open::login_reply(service.config())?))
        .route("/openapi.json", get(openapi::document))
        .merge(console::routes(Arc::clone(&service), invitation)?)
        .fallback(no_such_route)
        .layer(middleware::from_fn(observe))
        // Probes come after that layer, since they would drown the traces of real requests.
        .route("/healthz", get(open::healthz))
        .route("/readyz", get(open::readyz))
        .method_not_allowed_fallback(wrong_method);
    Ok(router.layer(middleware::map_response(mark_private)).with_state(service))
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

async fn observe(request: Request, next: Next) -> Response {
    let route = request.extensions().get().map(MatchedPath::as_str);
    telemetry::observe(request.method(), route, request.headers()).until(next.run(request)).await
}

async fn mark_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
