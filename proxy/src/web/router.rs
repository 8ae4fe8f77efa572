//! Joins the routes of the API and the console, and traces their requests.

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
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
    Ok(router.merge(probes).method_not_allowed_fallback(api::wrong_method).with_state(service))
}

async fn observe(State(scheme): State<&'static str>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map(MatchedPath::as_str);
    telemetry::observe(scheme, route, request, |request| next.run(request)).await
}
