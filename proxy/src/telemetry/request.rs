//! A request's span and duration, by OpenTelemetry's conventions for HTTP servers.

use std::collections::HashMap;
use std::time::Instant;

use hyper::{HeaderMap, Method, Response};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::metrics::METRICS;
use super::{SPANS, describe};

/// Observes the future that answers a request. `route` is a pattern: a path or a query string can
/// hold what a caller wrote.
pub fn observe(method: &Method, route: Option<&str>, headers: &HeaderMap) -> Observed {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let method = known.into_iter().find(|known| method == known).unwrap_or("_OTHER");
    let span = tracing::info_span!(
        target: SPANS,
        "request",
        otel.name = route.map_or(method.into(), |route| format!("{method} {route}")),
        otel.kind = "server",
    );
    if !span.is_disabled() {
        let _ = span.set_parent(callers_trace(headers));
    }
    let mut attributes = vec![KeyValue::new("http.request.method", method)];
    attributes.extend(route.map(|route| KeyValue::new("http.route", route.to_owned())));
    Observed { span, attributes }
}

pub struct Observed {
    span: tracing::Span,
    attributes: Vec<KeyValue>,
}

impl Observed {
    pub async fn until<B>(self, answer: impl Future<Output = Response<B>>) -> Response<B> {
        let Self { span, mut attributes } = self;
        let began = Instant::now();
        let response = answer.instrument(span.clone()).await;
        let status = response.status();
        attributes.push(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
        if status.is_server_error() {
            attributes.push(KeyValue::new("error.type", status.as_str().to_owned()));
        }
        METRICS.request_seconds.record(began.elapsed().as_secs_f64(), &attributes);
        describe(&span, &attributes, status.is_server_error());
        response
    }
}

/// `tracestate` and `baggage` are free text, so they are not passed on.
fn callers_trace(headers: &HeaderMap) -> Context {
    const PARENT: &str = "traceparent";
    let parent = headers.get(PARENT).and_then(|value| value.to_str().ok());
    let carrier = HashMap::<_, _>::from_iter(parent.map(|it| (PARENT.to_owned(), it.to_owned())));
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}
