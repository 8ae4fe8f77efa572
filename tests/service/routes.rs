//! The behaviour that all routes share.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::actor::{HTTP, send};
use crate::support::app::Setup;

#[tokio::test]
async fn the_openapi_document_is_as_published() {
    let app = Setup::new().start().await;
    let mut document = send(HTTP.get(format!("{}/openapi.json", app.url))).await.ok();
    document["info"]["version"].take();
    insta::assert_snapshot!("openapi", serde_json::to_string_pretty(&document).unwrap());
}

#[tokio::test]
async fn every_route_asks_for_a_token_unless_the_document_says_that_it_is_open() {
    let app = Setup::new().start().await;
    let document = app.admin().get("/openapi.json").await.ok();
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let method = method.to_uppercase().parse().unwrap();
            let reply = send(HTTP.request(method, format!("{}{path}", app.url))).await;
            assert_eq!(reply.headers["cache-control"], "no-store");
            if operation["security"].is_null() {
                reply.error("unauthenticated");
            } else {
                assert_eq!(reply.status, 200, "{path}");
                open.push(path);
            }
        }
    }
    assert_eq!(open, ["/healthz", "/openapi.json", "/readyz", "/v1/login"]);
}

#[tokio::test]
async fn every_failure_has_the_one_shape_and_names_its_cause() {
    let app = Setup::new().sqlite_shop().start().await;
    let analyst = app.analyst();
    analyst.get("/v1/nothing").await.error("not_found");
    analyst.get("/v1/query").await.error("bad_request");
    let select = |field: &str, value: Value| json!({ "sql": "SELECT 1", field: value }).to_string();
    for (body, code, cause) in [
        (String::new(), "bad_request", "body"),
        ("SELECT 1".into(), "bad_request", "body"),
        ("{}".into(), "bad_request", "`sql`"),
        ("[".repeat(100_000), "bad_request", "body"),
        (r#"{"sql": "SELECT 1", "sql": "SELECT 2"}"#.into(), "bad_request", "duplicate"),
        (select("params", json!([1])), "bad_request", "string"),
        (select("max_rows", json!(-1)), "bad_request", "-1"),
        (select("timeout_ms", json!(0)), "bad_request", "timeout"),
        (select("reason", json!("a".repeat(3000))), "bad_request", "reason"),
        (select("sql", json!("SELECT 1\0")), "syntax_error", "NUL"),
        (select("sql", json!(" ".repeat(256 * 1024) + "1")), "too_large", "262144"),
        (select("params", json!(["a".repeat(2 << 20)])), "too_large", "2097152"),
    ] {
        let error = send(analyst.request(Method::POST, "/v1/query").body(body)).await.error(code);
        assert!(error.message.contains(cause), "{cause}: {error}");
    }
    for filter in ["limit=0", "limit=1001", "cursor=x", "subjekt=ana", "outcome=fine", "since=soon"]
    {
        app.auditor().get(&format!("/v1/audit/queries?{filter}")).await.error("bad_request");
    }
}

#[tokio::test]
async fn a_request_can_only_lower_the_roles_limits() {
    let limits = "limits = { max_rows = 1200, max_export_rows = 0 }";
    let app = Setup::new().sqlite_shop().config(limits).start().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000) SELECT i FROM n";
    for (asked, expected) in [(None, 1000), (Some(3), 3), (Some(u64::MAX), 1200)] {
        let request = json!({ "sql": sql, "max_rows": asked, "timeout_ms": u64::MAX });
        let reply = app.analyst().post("/v1/query", request).await.ok();
        assert_eq!(reply["rows"].as_array().unwrap().len(), expected);
        assert_eq!(reply["truncated"], true);
    }
    app.analyst().post("/v1/export", json!({ "sql": "SELECT 1" })).await.error("forbidden");
}
