//! Traces, metrics and the operator's log, as a collector receives them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use prost::Message;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::actor::{HTTP, send};
use crate::support::app::{Setup, TestApp};
use crate::support::postgres::Database;

const TRACE: u128 = 0x4bf9_2f35_77b3_4da6_a3ce_929d_0e0e_4736;
const PARENT: u64 = 0x00f0_67aa_0ba9_02b7;

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(Uri, HeaderMap, Bytes)>>>);

impl Collector {
    async fn start() -> (Self, String) {
        let (collector, listener) =
            (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), collector.clone());
        let keep =
            async move |uri, headers, body| kept.0.lock().unwrap().push((uri, headers, body));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(keep)).into_future());
        (collector, url)
    }

    fn decoded<M: Message + Default>(&self, path: &str) -> Vec<M> {
        let received = self.0.lock().unwrap();
        let sent_there = received.iter().filter(|(uri, ..)| uri == path);
        sent_there.map(|(.., body)| M::decode(body.clone()).unwrap()).collect()
    }
}

fn attributes(pairs: &[KeyValue]) -> Value {
    let value = |pair: &KeyValue| match pair.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        other => panic!("{other:?}"),
    };
    pairs.iter().map(|pair| (pair.key.clone(), value(pair))).collect()
}

async fn stop(app: &TestApp) {
    app.daemon.signal(Signal::TERM);
    assert_eq!(app.daemon.wait().await, 0);
}

#[tokio::test]
async fn a_query_continues_its_callers_trace_with_a_span_for_each_stage() {
    let ((collector, url), database) = (Collector::start().await, Database::shop().await);
    let setup = Setup::new().env("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    let setup =
        setup.env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=k1").env("OTEL_SERVICE_NAME", "dq-eu");
    let app = setup.postgres_shop(&database).start().await;
    let request = app.analyst().request(Method::POST, "/v1/query");
    let request = request.header("traceparent", format!("00-{TRACE:032x}-{PARENT:016x}-01"));
    let query = json!({ "sql": "SELECT name AS private FROM shop.customers WHERE name <> $1", "params": ["private"] });
    let reply = send(request.header("tracestate", "a=private").json(&query)).await.ok();
    let logged = app.auditor().logged("").await.remove(0);
    assert_eq!(logged["trace_id"], format!("{TRACE:032x}"));
    app.analyst().query("SELECT name::int FROM shop.customers").await.error("query_error");
    app.analyst().query("DELETE FROM private").await.error("not_read_only");
    app.analyst().get("/v1/schema?search=private").await.ok();
    app.analyst().get("/private").await.error("not_found");
    stop(&app).await;

    let traces = collector.decoded::<ExportTraceServiceRequest>("/v1/traces");
    let batches: Vec<_> = traces.into_iter().flat_map(|it| it.resource_spans).collect();
    assert_eq!(
        attributes(&batches[0].resource.as_ref().unwrap().attributes)["service.name"],
        "dq-eu"
    );
    let all: Vec<Span> =
        batches.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect();
    let mut spans: Vec<_> =
        all.iter().filter(|span| span.trace_id == TRACE.to_be_bytes()).collect();
    spans.sort_by_key(|span| span.start_time_unix_nano);
    let names: Vec<_> = spans.iter().map(|span| span.name.as_str()).collect();
    assert_eq!(names, ["POST /v1/query", "auth", "policy", "guard", "audit", "SELECT shop"]);
    assert_eq!(spans[0].parent_span_id, PARENT.to_be_bytes());
    assert!(spans[1..].iter().all(|span| span.parent_span_id == spans[0].span_id));
    assert_eq!([spans[0].kind(), spans[5].kind()], [SpanKind::Server, SpanKind::Client]);
    let expected = json!({
        "http.request.method": "POST", "http.route": "/v1/query", "http.response.status_code": 200,
        "url.scheme": "http", "url.path": "/v1/query",
    });
    assert_eq!(attributes(&spans[0].attributes), expected);
    let expected = json!({
        "db.system.name": "postgresql", "db.namespace": database.name, "db.operation.name": "SELECT",
        "db.response.returned_rows": 4, "server.address": database.server.host, "server.port": database.server.port,
        "dq.query_id": reply["query_id"], "dq.kind": "query", "dq.source": "shop", "dq.role": "analyst", "dq.outcome": "ok",
    });
    assert_eq!(attributes(&spans[5].attributes), expected);
    let failed =
        all.iter().find(|span| span.status.as_ref().is_some_and(|it| it.code == 2)).unwrap();
    assert_eq!(attributes(&failed.attributes)["db.response.status_code"], "22P02");

    let metrics = collector.decoded::<ExportMetricsServiceRequest>("/v1/metrics").pop().unwrap();
    let metrics = &metrics.resource_metrics[0].scope_metrics[0].metrics;
    let units: BTreeMap<_, _> =
        metrics.iter().map(|it| (it.name.as_str(), it.unit.as_str())).collect();
    let expected = json!({
        "db.client.operation.duration": "s", "dq.audit.commit.duration": "s", "dq.queries": "",
        "dq.queries.running": "", "dq.rows": "", "http.server.request.duration": "s",
    });
    assert_eq!(json!(units), expected);
    for (_, headers, body) in collector.0.lock().unwrap().iter() {
        assert_eq!(headers["x-key"], "k1");
        let text = String::from_utf8_lossy(body);
        assert!(["private", "Ada Moss", "customers"].iter().all(|secret| !text.contains(secret)));
    }
}

#[tokio::test]
async fn nothing_is_sent_when_it_is_switched_off() {
    let (collector, url) = Collector::start().await;
    let setup = Setup::new().sqlite_shop().start().await.setup;
    let aimed = setup.clone().env("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    let disabled = aimed.clone().env("OTEL_SDK_DISABLED", "true");
    let none =
        aimed.clone().env("OTEL_TRACES_EXPORTER", "none").env("OTEL_METRICS_EXPORTER", "none");
    for setup in [setup, disabled, none] {
        let app = setup.serve().await;
        app.analyst().query("SELECT 1").await.ok();
        assert!(app.auditor().logged("").await[0].get("trace_id").is_none());
        stop(&app).await;
    }
    assert!(collector.0.lock().unwrap().is_empty());
}

#[tokio::test]
async fn check_reports_each_variable_that_stops_serve() {
    let (collector, url) = Collector::start().await;
    let setup = Setup::new().env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).sqlite_shop().init().await;
    setup.proxy(&["check"]).await.ok();
    for (name, value, cause) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "only `http/protobuf`"),
        ("OTEL_METRICS_EXPORTER", "prometheus", "OTEL_METRICS_EXPORTER is `prometheus`"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "not a URL", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
    ] {
        let setup = setup.clone().env(name, value);
        let check = setup.proxy(&["check"]).await;
        assert!(check.status == 1 && check.stdout.contains(cause), "{check}");
        setup.proxy(&["serve"]).await.ends_with(1, cause);
    }
    assert!(collector.0.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_query_and_no_stop() {
    let deaf = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setup = Setup::new()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", deaf.local_addr().unwrap()))
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
        .env("OTEL_BSP_MAX_QUEUE_SIZE", "4");
    let app = setup.sqlite_shop().start().await;
    let _hanging = deaf.accept().await.unwrap();
    for _ in 0..5 {
        app.analyst().query("SELECT 1").await.ok();
    }
    stop(&app).await;
}

#[tokio::test]
async fn prometheus_has_a_listener_of_its_own_and_logs_can_be_json() {
    let setup =
        Setup::new().top_level("metrics_listen = '127.0.0.1:0'").env("DQ_LOG_FORMAT", "json");
    let app = setup.env("DQ_LOG", "trace").sqlite_shop().start().await;
    for sql in ["SELECT name FROM customers", "SELECT id FROM customers", "DROP TABLE private"] {
        app.analyst().query(sql).await;
    }
    app.analyst().post("/v1/query", json!({ "sql": "SELECT 1", "role": "private" })).await;
    let line = app.daemon.wait_for("metrics are at ").await;
    let page = send(HTTP.get(line.split('"').next().unwrap())).await.text;
    let counted: Vec<_> = page
        .lines()
        .filter(|it| it.starts_with("dq_queries") || it.starts_with("dq_rows"))
        .collect();
    insta::assert_snapshot!("prometheus", counted.join("\n"));
    assert!(page.contains(r#"http_route="/v1/query",url_scheme="http""#), "{page}");
    app.analyst().get("/metrics").await.error("not_found");

    stop(&app).await;
    let log = app.daemon.output();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["message"] == "audit head" && line["signature"].is_string())
    );
    for secret in ["private", "Ada Moss", app.analyst().token.split('.').next().unwrap()] {
        assert!(!log.contains(secret) && !page.contains(secret), "{secret}");
    }
}
