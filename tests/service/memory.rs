//! A caller who does not read their replies holds only their own share of the proxy's memory.

use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::listener::{post, send_raw};
use crate::support::app::{Setup, TestApp};
use crate::support::process::eventually;

/// A SQLite query that gives `count` rows of `bytes` each.
fn rows_of(count: usize, bytes: usize) -> String {
    format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) \
         SELECT printf('%.{bytes}c', 'x') FROM n"
    )
}

async fn leave_unread(app: &TestApp, route: &str, sql: String) -> TcpStream {
    let body = json!({ "sql": sql }).to_string();
    send_raw(app, &(post(app, route, body.len()) + &body)).await
}

async fn assert_another_caller_is_served(app: &TestApp) {
    let other = app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] }));
    for (count, bytes) in [(1, 300_000), (30, 100_000), (1, 9_000_000)] {
        let reply = other.query(&rows_of(count, bytes)).await;
        assert!(reply.status == 200 && reply.text.len() > count * bytes, "{}", reply.status);
    }
}

#[tokio::test]
async fn unread_exports_of_large_rows_leave_memory_for_others() {
    let app = Setup::new().top_level("client_timeout = '5m'").sqlite_shop().start().await;
    let first = leave_unread(&app, "/v1/export", rows_of(20, 10_000_000)).await;
    first.readable().await.unwrap();
    // This one may get no reply at all, because the first holds its caller's share.
    let _second = leave_unread(&app, "/v1/export", rows_of(20, 10_000_000)).await;
    let both_run =
        async || (app.auditor().logged("outcome=running").await.len() == 2).then_some(());
    eventually("both exports run", both_run).await;
    assert_another_caller_is_served(&app).await;
    assert_eq!(app.auditor().logged("outcome=running").await.len(), 2);
}

#[tokio::test]
async fn unread_replies_make_only_their_own_caller_wait() {
    let app = Setup::new().top_level("client_timeout = '5m'").sqlite_shop().start().await;
    let mut unread = Vec::new();
    for count in [330, 330, 150] {
        unread.push(leave_unread(&app, "/v1/query", rows_of(count, 100_000)).await);
        unread.last().unwrap().readable().await.unwrap();
    }
    let outcomes = app.auditor().finished(3).await;
    let codes: Vec<_> = outcomes.iter().map(|query| &query["error_code"]).collect();
    assert_eq!(json!(codes), json!([null, "busy", "busy"]));
    assert_another_caller_is_served(&app).await;
    app.analyst().query("SELECT 'a small reply never waits'").await.ok();

    drop(unread);
    let served =
        async || (app.analyst().query(&rows_of(30, 100_000)).await.status == 200).then_some(());
    eventually("the caller's share is free again", served).await;
}

#[tokio::test]
async fn a_plan_and_a_listing_are_counted_like_rows() {
    let app = Setup::new().sqlite_shop().start().await;
    let plan = app.analyst().post("/v1/explain", json!({ "sql": "SELECT * FROM orders" })).await;
    let listing = app.analyst().get("/v1/schema").await;
    let logged = app.auditor().finished(2).await;
    let bytes: Vec<_> = logged.iter().map(|query| &query["bytes"]).collect();
    assert_eq!(json!(bytes), json!([plan.text.len(), listing.text.len()]));
}

#[tokio::test]
async fn unfinished_large_requests_make_only_their_own_caller_wait() {
    let app = Setup::new().top_level("client_timeout = '5m'").sqlite_shop().start().await;
    let mut unfinished = Vec::new();
    for _ in 0..4 {
        let head =
            post(&app, "/v1/query", 1 << 20).replace("host:", "expect: 100-continue\r\nhost:");
        unfinished.push(send_raw(&app, &head).await);
        // The proxy asks for the body once it has reserved memory for it.
        unfinished.last().unwrap().readable().await.unwrap();
    }
    let large = json!({ "sql": "SELECT length(?)", "params": ["x".repeat(40_000)] });
    let status_in_chunks = async |body: String| {
        let head =
            post(&app, "/v1/query", 0).replace("content-length: 0", "transfer-encoding: chunked");
        let request = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        let mut start = [0; 12];
        send_raw(&app, &request).await.read_exact(&mut start).await.unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    let (analyst, other) =
        (app.analyst(), app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] })));
    let (whole, in_chunks) =
        tokio::join!(analyst.post("/v1/query", large.clone()), status_in_chunks(large.to_string()));
    assert_eq!((whole.code().to_string(), in_chunks), ("busy".into(), "429".into()));
    assert_eq!(other.post("/v1/query", large.clone()).await.rows(), json!([["40000"]]));
    analyst.query("SELECT 'a small request never waits'").await.ok();
    assert_eq!(status_in_chunks(json!({ "sql": "SELECT 1" }).to_string()).await, "200");

    drop(unfinished);
    assert_eq!(status_in_chunks(large.to_string()).await, "200");
}
