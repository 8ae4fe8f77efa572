//! The metrics. No attribute holds text that a caller chose, so the number of time series is bounded.

use std::sync::OnceLock;
use std::time::Instant;

use dq_api::ErrorCode;
use dq_api::audit::{Outcome, QueryKind};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter, UpDownCounter};

use crate::policy::Grant;

const BUCKET_SECONDS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

static METRICS: OnceLock<Metrics> = OnceLock::new();

pub struct Metrics {
    pub request_seconds: Histogram<f64>,
    pub query_seconds: Histogram<f64>,
    pub queries: Counter<u64>,
    pub running: UpDownCounter<i64>,
    pub rows: Counter<u64>,
    commit_seconds: Histogram<f64>,
}

impl Metrics {
    /// The process's instruments, or `None` if metrics are off.
    pub fn get() -> Option<&'static Self> {
        METRICS.get()
    }

    pub fn enable(meter: &Meter) {
        let seconds = |name, description| {
            let histogram = meter.f64_histogram(name).with_description(description);
            histogram.with_unit("s").with_boundaries(BUCKET_SECONDS.into()).build()
        };
        let count =
            |name, description| meter.u64_counter(name).with_description(description).build();
        let running = meter.i64_up_down_counter("dq.queries.running");
        METRICS.get_or_init(|| Self {
            request_seconds: seconds("http.server.request.duration", "Time until a reply begins"),
            query_seconds: seconds("db.client.operation.duration", "Time of a query in its source"),
            queries: count("dq.queries", "Queries that were refused or have ended"),
            running: running.with_description("Queries that are running").build(),
            rows: count("dq.rows", "Rows returned to callers"),
            commit_seconds: seconds(
                "dq.audit.commit.duration",
                "Time of a commit of the audit log",
            ),
        });
    }
}

pub fn query_attributes(kind: QueryKind, grant: Option<&Grant>) -> Vec<KeyValue> {
    let mut attributes = vec![KeyValue::new("dq.kind", kind.as_str())];
    if let Some(grant) = grant {
        attributes.push(KeyValue::new("dq.source", grant.source().to_string()));
        attributes.push(KeyValue::new("dq.role", grant.role().to_string()));
    }
    attributes
}

pub fn outcome_attributes(
    outcome: Outcome,
    code: Option<ErrorCode>,
) -> impl Iterator<Item = KeyValue> {
    let code = code.map(|code| KeyValue::new("error.type", code.as_str()));
    [KeyValue::new("dq.outcome", outcome.as_str())].into_iter().chain(code)
}

pub fn count_refusal(kind: QueryKind, grant: Option<&Grant>, code: ErrorCode) {
    let Some(metrics) = Metrics::get() else { return };
    let mut attributes = query_attributes(kind, grant);
    attributes.extend(outcome_attributes(Outcome::Refused, Some(code)));
    metrics.queries.add(1, &attributes);
}

pub async fn time_commit<T, E>(commit: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let started = Instant::now();
    let result = commit.await;
    if let Some(metrics) = Metrics::get() {
        let failure = result.is_err().then(|| KeyValue::new("error.type", "unavailable"));
        metrics.commit_seconds.record(started.elapsed().as_secs_f64(), failure.as_slice());
    }
    result
}
