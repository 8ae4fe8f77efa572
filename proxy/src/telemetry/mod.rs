//! Traces and metrics. They hold names from the configuration, codes and counts: never SQL,
//! parameters, rows, error text or who the caller is. While they are off they cost almost nothing.

mod export;
mod metrics;
mod query;
mod request;

use opentelemetry::trace::{Status, TraceContextExt};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub use self::export::Telemetry;
pub use self::metrics::{count_refusal, time_commit};
pub use self::query::RunningQuery;
pub use self::request::observe;

/// The target of the spans that are exported. No other span, and no log line, ever is.
pub const SPANS: &str = "dq_spans";

/// A span for one stage of a request.
pub fn stage_span(name: &'static str) -> Span {
    tracing::info_span!(target: SPANS, "stage", otel.name = name)
}

/// The trace that this task is part of, if tracing is on.
pub fn trace_id() -> Option<String> {
    let context = Span::current().context();
    let span = context.span();
    span.span_context().is_valid().then(|| span.span_context().trace_id().to_string())
}

fn describe(span: &Span, attributes: &[opentelemetry::KeyValue], failed: bool) {
    if span.is_disabled() {
        return;
    }
    attributes.iter().for_each(|it| span.set_attribute(it.key.clone(), it.value.clone()));
    if failed {
        span.set_status(Status::error(""));
    }
}
