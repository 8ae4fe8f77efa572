//! A query's time in its source, by OpenTelemetry's conventions for database clients.

use std::time::Instant;

use dq_api::Error;
use dq_api::audit::Outcome;
use dq_api::query::Dialect;
use opentelemetry::KeyValue;
use tracing::Span;
use url::Url;

use super::metrics::{METRICS, of_ending, of_work};
use super::{SPANS, describe};
use crate::audit::QueryInput;
use crate::config::{Config, Database};
use crate::policy::Grant;

const OPERATION: &str = "SELECT";

pub struct RunningQuery {
    span: Span,
    began: Instant,
    attributes: Vec<KeyValue>,
}

impl RunningQuery {
    pub fn begin(asked: &QueryInput, grant: &Grant, config: &Config) -> Self {
        let mut attributes = of_work(asked.kind, Some(grant));
        let database = config.sources.get(grant.source()).map(|source| &source.database);
        attributes
            .extend(database.map(|it| KeyValue::new("db.system.name", system_name(it.dialect()))));
        METRICS.running.add(1, &attributes);
        let span = tracing::info_span!(
            target: SPANS,
            "query",
            otel.name = format!("{OPERATION} {}", grant.source()),
            otel.kind = "client",
            db.operation.name = OPERATION,
            dq.query_id = %asked.query_id,
        );
        if let Some(database) = database.filter(|_| !span.is_disabled()) {
            describe(&span, &whereabouts(database), false);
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

fn system_name(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::PostgreSql => "postgresql",
        Dialect::MySql => "mysql",
        Dialect::Sqlite => "sqlite",
        Dialect::Other(name) => name.as_str(),
    }
}

/// Nothing for a file, or for a URL with several hosts.
fn whereabouts(database: &Database) -> Vec<KeyValue> {
    let Ok(url) = Url::parse(&database.to_string()) else { return Vec::new() };
    let name = url.path().strip_prefix('/').filter(|name| !name.is_empty());
    let known = [
        url.host_str().map(|host| KeyValue::new("server.address", host.to_owned())),
        url.port().map(|port| KeyValue::new("server.port", i64::from(port))),
        name.map(|name| KeyValue::new("db.namespace", name.to_owned())),
    ];
    known.into_iter().flatten().collect()
}
