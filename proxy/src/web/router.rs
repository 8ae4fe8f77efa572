//! Joins the routes of the API and the console, and adds the middleware that applies to both.

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{self, Next};
use axum::response::Response;

use super::api::{self, Routes};
use super::console::{self, DemoLink};
use crate::service::Service;
use crate::telemetry;

pub fn build(service: Arc<Service>, demo_link: Option<DemoLink>) -> anyhow::Result<Router> {
    let Routes { api, probes } = api::routes(service.config())?;
    let scheme = if service.config().tls.is_some() { "https" } else { "http" };
    let console = console::routes(Arc::clone(&service), demo_link)?;
    let mut router = api.merge(console).fallback(api::no_such_route);
    if telemetry::is_on() {
        router = router.layer(middleware::from_fn_with_state(scheme, observe));
    }
    // Probes are added after the tracing layer, because they would outnumber real requests.
    let router = router.merge(probes).method_not_allowed_fallback(api::wrong_method);
    Ok(router.layer(middleware::map_response(add_headers)).with_state(service))
}

async fn observe(State(scheme): State<&'static str>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map(MatchedPath::as_str);
    telemetry::observe(scheme, route, request, |request| next.run(request)).await
}

/// Forbids caching, unless the handler allowed it, and forbids guessing the content type.
async fn add_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
