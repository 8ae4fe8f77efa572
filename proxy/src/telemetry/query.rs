//! A query's time in its source, by OpenTelemetry's conventions for database clients.

use std::time::Instant;

use dq_api::Error;
use dq_api::audit::Outcome;
use opentelemetry::KeyValue;
use tracing::Span;
use url::Url;

use super::metrics::{METRICS, of_ending, of_work};
use super::{SPANS, describe};
use crate::policy::Grant;
use crate::query::QueryInput;

const OPERATION: &str = "SELECT";

pub struct RunningQuery {
    span: Span,
    began: Instant,
    attributes: Vec<KeyValue>,
}

impl RunningQuery {
    /// `system` is the engine's `db.system.name`, and `url` is the source's.
    pub fn begin(input: &QueryInput, grant: &Grant, system: &'static str, url: &str) -> Self {
        let mut attributes = of_work(input.kind(), Some(grant));
        attributes.push(KeyValue::new("db.system.name", system));
        METRICS.running.add(1, &attributes);
        let span = tracing::info_span!(
            target: SPANS,
            "query",
            otel.name = format!("{OPERATION} {}", grant.source()),
            otel.kind = "client",
            db.operation.name = OPERATION,
            dq.query_id = %input.query_id,
        );
        if !span.is_disabled() {
            describe(&span, &server_attributes(url), false);
        }
        Self { span, began: Instant::now(), attributes }
    }

    pub fn end(self, outcome: Outcome, error: Option<&Error>, rows: u64) {
        METRICS.rows.add(rows, &self.attributes);
        let mut attributes = self.attributes.clone();
        attributes.extend(of_ending(outcome, error.map(|error| error.code)));
        METRICS.queries.add(1, &attributes);
        METRICS.query_seconds.record(self.began.elapsed().as_secs_f64(), &attributes);

        let sqlstate = error.and_then(|error| error.sqlstate.clone());
        attributes.extend(sqlstate.map(|code| KeyValue::new("db.response.status_code", code)));
        attributes.push(KeyValue::new("db.response.returned_rows", rows.cast_signed()));
        describe(&self.span, &attributes, error.is_some());
    }
}

impl Drop for RunningQuery {
    fn drop(&mut self) {
        METRICS.running.add(-1, &self.attributes);
    }
}

/// Empty for a URL that names a file or several hosts.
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
