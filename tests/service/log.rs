//! What the log says of a query.

use serde_json::json;

use crate::support::actor::send;
use crate::support::app::Setup;

#[tokio::test]
async fn a_query_is_logged_with_who_what_why_and_how_it_ended() {
    let app = Setup::new().sqlite_shop().start().await;
    let claims = json!({ "groups": ["shop/analyst"], "email": "ana@example.com", "azp": "cli" });
    let sql = "WITH big AS (SELECT * FROM orders WHERE total > ?) SELECT name FROM big JOIN customers c ON c.id = customer_id";
    let request = json!({ "sql": sql, "params": ["100"], "reason": "ticket 7", "session": "s1" });
    let reply = app.actor(claims).post("/v1/query", request).await;

    let mut logged = app.auditor().logged("").await.remove(0);
    let fields = logged.as_object_mut().unwrap();
    assert!(fields.remove("time").unwrap().as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(fields.remove("duration_ms").unwrap().is_u64() && fields.remove("seq").is_some());
    let expected = json!({
        "query_id": reply.ok()["query_id"], "kind": "query",
        "issuer": "test", "subject": "ana", "email": "ana@example.com", "email_verified": false,
        "client_id": "cli", "client_ip": "127.0.0.1", "claims": {},
        "mapping": { "issuer": "test", "group": "shop/analyst", "source": "shop", "role": "analyst" },
        "revision": 1, "source": "shop", "role": "analyst",
        "sql": sql, "params": ["100"], "reason": "ticket 7", "session": "s1",
        "tables": ["customers", "orders"], "reads_complete": true,
        "reads": [
            { "table": "customers", "columns": ["id", "name"] },
            { "table": "orders", "columns": ["customer_id", "details", "id", "placed_at", "status", "tags", "total"] },
        ],
        "outcome": "ok", "error_code": null, "sqlstate": null, "rows": 2, "bytes": reply.text.len(),
    });
    assert_eq!(logged, expected);
}

#[tokio::test]
async fn every_kind_of_work_and_of_refusal_is_logged() {
    let app = Setup::new().sqlite_shop().start().await;
    let (analyst, select) = (app.analyst(), json!({ "sql": "SELECT 1" }));
    analyst.post("/v1/export", select.clone()).await;
    analyst.post("/v1/explain", select).await;
    analyst.get("/v1/schema").await;
    let refusal = analyst.query("DELETE FROM orders").await.error("not_read_only");
    analyst.query("SELEC 1").await;
    analyst.query("SELECT missing FROM orders").await;
    app.actor(json!({})).query("SELECT 1").await;

    let logged = app.auditor().logged("").await;
    let told = logged.iter().rev().map(|it| json!([it["kind"], it["outcome"], it["error_code"]]));
    let expected = json!([
        ["export", "ok", null],
        ["explain", "ok", null],
        ["schema", "ok", null],
        ["query", "refused", "not_read_only"],
        ["query", "refused", "syntax_error"],
        ["query", "failed", "query_error"],
        ["query", "refused", "no_mapping"],
    ]);
    assert_eq!(json!(told.collect::<Vec<_>>()), expected);
    let found = app.auditor().logged(&format!("query_id={}", refusal.query_id.unwrap())).await;
    assert_eq!(found[0]["sql"], "DELETE FROM orders");
    app.auditor().verify_log().await.unwrap();
}

#[tokio::test]
async fn a_role_can_need_a_reason() {
    let app = Setup::new().sqlite_shop().config("require_reason = true").start().await;
    for (reason, code) in
        [(json!(null), "bad_request"), (json!(" "), "bad_request"), (json!("x"), "ok")]
    {
        let request = json!({ "sql": "SELECT 1", "reason": reason });
        assert_eq!(app.analyst().post("/v1/query", request).await.code(), code);
    }
    app.analyst().get("/v1/schema").await.ok();
}

#[tokio::test]
async fn a_forwarded_address_is_believed_only_from_a_trusted_proxy() {
    for (trusted, expected) in [("[]", "127.0.0.1"), (r#"["127.0.0.0/8"]"#, "203.0.113.9")] {
        let setup = Setup::new().top_level(&format!("trusted_proxies = {trusted}"));
        let app = setup.sqlite_shop().start().await;
        let request = app.analyst().request(reqwest::Method::GET, "/v1/schema");
        send(request.header("x-forwarded-for", "198.51.100.1, 203.0.113.9")).await.ok();
        assert_eq!(app.auditor().logged("").await[0]["client_ip"], expected);
    }
}
