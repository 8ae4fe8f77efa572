//! The span and metrics of a running query. They follow OpenTelemetry's conventions for database
//! clients.

use std::time::Instant;

use dq_api::Error;
use dq_api::audit::Outcome;
use opentelemetry::KeyValue;
use tracing::Span;
use url::Url;

use super::metrics::{Metrics, outcome_attributes, query_attributes};
use super::{SPANS, annotate, is_recorded};
use crate::policy::Grant;
use crate::query::QueryInput;

const OPERATION: &str = "SELECT";

pub struct RunningQuery {
    span: Span,
    started: Instant,
    /// Empty if telemetry is off.
    attributes: Vec<KeyValue>,
}

impl RunningQuery {
    /// `system` is the engine's `db.system.name`, and `url` is the source's URL.
    pub fn begin(input: &QueryInput, grant: &Grant, system: &'static str, url: &str) -> Self {
        let span = tracing::info_span!(
            target: SPANS,
            "query",
            otel.name = format!("{OPERATION} {}", grant.source()),
            otel.kind = "client",
            db.operation.name = OPERATION,
            dq.query_id = %input.query_id,
        );
        let mut attributes = Vec::new();
        if is_recorded(&span) {
            attributes = query_attributes(input.kind(), Some(grant));
            attributes.push(KeyValue::new("db.system.name", system));
        }
        if let Some(metrics) = Metrics::get() {
            metrics.running.add(1, &attributes);
        }
        if !span.is_disabled() {
            annotate(&span, &server_attributes(url), false);
        }
        Self { span, started: Instant::now(), attributes }
    }

    pub fn end(self, outcome: Outcome, error: Option<&Error>, rows: u64) {
        if !is_recorded(&self.span) {
            return;
        }
        let mut attributes = self.attributes.clone();
        attributes.extend(outcome_attributes(outcome, error.map(|error| error.code)));
        if let Some(metrics) = Metrics::get() {
            metrics.rows.add(rows, &self.attributes);
            metrics.queries.add(1, &attributes);
            metrics.query_seconds.record(self.started.elapsed().as_secs_f64(), &attributes);
        }

        let sqlstate = error.and_then(|error| error.sqlstate.clone());
        attributes.extend(sqlstate.map(|code| KeyValue::new("db.response.status_code", code)));
        attributes.push(KeyValue::new("db.response.returned_rows", rows.cast_signed()));
        annotate(&self.span, &attributes, error.is_some());
    }
}

impl Drop for RunningQuery {
    fn drop(&mut self) {
        if let Some(metrics) = Metrics::get() {
            metrics.running.add(-1, &self.attributes);
        }
    }
}

/// The database server's host, port and database. It is empty if `url` names a file or several hosts.
fn server_attributes(url: &str) -> Vec<KeyValue> {
    let Some(url) = Url::parse(url).ok().filter(Url::has_host) else { return Vec::new() };
    let name = url.path().strip_prefix('/').filter(|name| !name.is_empty());
    let known = [
        url.host_str().map(|host| KeyValue::new("server.address", host.to_owned())),
        url.port().map(|port| KeyValue::new("server.port", i64::from(port))),
        name.map(|name| KeyValue::new("db.namespace", name.to_owned())),
    ];
    known.into_iter().flatten().collect()
}
