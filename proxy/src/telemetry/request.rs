//! The span and duration of a request. They follow OpenTelemetry's conventions for HTTP servers.

use std::collections::HashMap;
use std::time::Instant;

use hyper::{HeaderMap, Request, Response};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::metrics::Metrics;
use super::{SPANS, annotate, is_recorded};

const KNOWN_METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"];

/// Answers `request` with `handler`, and records its span and duration. `scheme` is that of the
/// listener, and `route` is the pattern that the request matched.
pub async fn observe<B, Reply: Future<Output = Response<B>>>(
    scheme: &'static str,
    route: Option<&str>,
    request: Request<B>,
    handler: impl FnOnce(Request<B>) -> Reply,
) -> Response<B> {
    let method = KNOWN_METHODS.into_iter().find(|known| request.method() == known);
    let name = method.unwrap_or("HTTP");
    let span = tracing::info_span!(
        target: SPANS,
        "request",
        otel.name = route.map_or(name.into(), |route| format!("{name} {route}")),
        otel.kind = "server",
        // Any other path holds text that the caller wrote.
        url.path = route.filter(|route| *route == request.uri().path()),
    );
    if !span.is_disabled() {
        let _ = span.set_parent(parent_context(request.headers()));
    }
    let started = Instant::now();
    let response = handler(request).instrument(span.clone()).await;
    if is_recorded(&span) {
        let status = response.status();
        let mut attributes = vec![
            KeyValue::new("http.request.method", method.unwrap_or("_OTHER")),
            KeyValue::new("url.scheme", scheme),
            KeyValue::new("http.response.status_code", i64::from(status.as_u16())),
        ];
        attributes.extend(route.map(|route| KeyValue::new("http.route", route.to_owned())));
        if status.is_server_error() {
            attributes.push(KeyValue::new("error.type", status.as_str().to_owned()));
        }
        if let Some(metrics) = Metrics::get() {
            metrics.request_seconds.record(started.elapsed().as_secs_f64(), &attributes);
        }
        annotate(&span, &attributes, status.is_server_error());
    }
    response
}

/// The trace that the caller's `traceparent` names. `tracestate` and `baggage` are ignored, because
/// they hold free text.
fn parent_context(headers: &HeaderMap) -> Context {
    const PARENT: &str = "traceparent";
    let parent = headers.get(PARENT).and_then(|value| value.to_str().ok());
    let carrier = HashMap::<_, _>::from_iter(parent.map(|it| (PARENT.to_owned(), it.to_owned())));
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}
