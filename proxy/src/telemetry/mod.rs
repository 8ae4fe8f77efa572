//! Traces and metrics. They hold only names from the configuration, codes and counts. They never hold
//! SQL, parameters, rows, error messages or the caller's identity.

mod export;
mod metrics;
mod query;
mod request;

use opentelemetry::trace::{Status, TraceContextExt};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub use self::export::Telemetry;
use self::metrics::Metrics;
pub use self::metrics::{count_refusal, time_commit};
pub use self::query::RunningQuery;
pub use self::request::observe;

/// The `tracing` target of the spans that are exported. Other spans and log lines are never exported.
pub const SPANS: &str = "dq_spans";

/// A span for one stage of a request.
pub fn stage_span(name: &'static str) -> Span {
    tracing::info_span!(target: SPANS, "stage", otel.name = name)
}

/// The id of the trace that this task is part of, if tracing is on.
pub fn trace_id() -> Option<String> {
    let context = Span::current().context();
    let span = context.span();
    span.span_context().is_valid().then(|| span.span_context().trace_id().to_string())
}

/// Whether traces or metrics are on. That is decided once, when the process starts.
pub fn is_on() -> bool {
    tracing::span_enabled!(target: SPANS, tracing::Level::INFO) || Metrics::get().is_some()
}

/// Whether `span` is exported or metrics are on. If neither is, no attributes need to be built.
fn is_recorded(span: &Span) -> bool {
    !span.is_disabled() || Metrics::get().is_some()
}

fn annotate(span: &Span, attributes: &[opentelemetry::KeyValue], failed: bool) {
    if span.is_disabled() {
        return;
    }
    attributes.iter().for_each(|it| span.set_attribute(it.key.clone(), it.value.clone()));
    if failed {
        span.set_status(Status::error(""));
    }
}
