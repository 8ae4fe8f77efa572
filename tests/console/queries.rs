//! What auditors read.

use serde_json::json;

use super::visitor::Visitor;
use super::{MARKUP, shop};

#[tokio::test]
async fn filters_stay_in_the_url_through_pages_and_exports() {
    let app = shop().await;
    for n in 0..55 {
        app.analyst()
            .query(&format!("DELETE FROM orders -- try {n}."))
            .await
            .error("not_read_only");
    }
    app.analyst().query("SELECT id FROM Orders").await.ok();
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    auditor.get("queries").await.says(200, "56 queries 55 refused");
    let by_table = auditor.get("queries?table=orders&outcome=ok").await;
    assert!(
        !by_table.says(200, "1 query 0 refused").says(200, "SELECT id").text.contains("DELETE")
    );

    let tidied = auditor.get("queries?search=&email=&outcome=refused&since=1h").await;
    assert_eq!(tidied.location(), "queries?outcome=refused&since=1h");
    let first = auditor.get(tidied.location()).await;
    let second = auditor.get(&first.says(200, "try 54.").says(200, "try 5.").link("Older")).await;
    assert_eq!(second.words().matches("DELETE").count(), 5);
    assert_eq!(second.says(200, "try 4.").fields()["since"], "1h");

    let csv = auditor.get(&second.link("CSV")).await;
    assert_eq!(csv.text.matches("DELETE FROM orders").count(), 55);
    assert!(!csv.text.contains("SELECT"));
    assert!(csv.headers["content-disposition"].to_str().unwrap().starts_with("attachment"));
    let reads = app.auditor().events("log_read").await;
    assert!(
        reads
            .iter()
            .any(|it| it["filter"]["outcome"] == "refused" && it["actor"]["subject"] == "audrey")
    );

    auditor.get("queries?email=nobody").await.says(200, "No query meets these filters");
    let mistyped = auditor.get("queries?since=yesterweek&table=orders").await;
    assert_eq!(mistyped.says(400, "give an age").fields()["table"], "orders");
    auditor.get("queries?tabel=orders").await.says(400, "unknown field tabel");
    auditor.get("queries?cursor=x").await.says(400, "cursor");
}

#[tokio::test]
async fn a_querys_page_shows_all_that_its_caller_wrote_as_text() {
    let app = shop().await;
    let caller = app.actor(
        json!({ "sub": "<i>\u{202E}", "email": "ceo@example.test", "groups": ["shop/analyst"] }),
    );
    let request = json!({
        "sql": format!("{MARKUP}, ? FROM orders"), "params": ["<u>"],
        "reason": "<s>", "session": "\"><q>",
    });
    let id = caller.post("/v1/query", request).await.ok()["query_id"].take();
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let (list, page) = (
        auditor.get("queries").await,
        auditor.get(&format!("query?id={}", id.as_str().unwrap())).await,
    );
    for words in [
        MARKUP,
        "Parameters <u>",
        "Subject <i>\\u{202e}",
        "ceo@example.test not verified",
        "Role analyst",
        "Tables orders",
        "Result ok",
    ] {
        page.says(200, words);
    }
    assert!(!list.text.contains("ceo@"), "an email that is not verified does not name a caller");
    for markup in ["<script", "<img id", "<i>", "<u>", "<s>", "<q>", "\u{202E}"] {
        assert!(!page.text.contains(markup) && !list.text.contains(markup), "{markup}");
    }
    auditor.get("query?id=00000000-0000-7000-8000-000000000000").await.says(404, "Not found");
    auditor.get("query?id=1").await.says(400, "not valid");
}

#[tokio::test]
async fn integrity_shows_the_key_and_names_the_first_bad_record() {
    let app = shop().await;
    app.analyst().query("SELECT 'original'").await.ok();
    let seq = app.auditor().logged("").await[0]["seq"].as_i64().unwrap();
    let key = app.auditor().verify_log().await.unwrap().public_key.to_string();
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let page = auditor.get("integrity").await;
    let head = app.auditor().records().await.into_iter().rev().nth(1).unwrap();
    page.says(200, &key).says(200, &head.hash.to_string());
    auditor.post("integrity", &page.fields()).await.says(200, "The log is whole");

    let store = rusqlite::Connection::open(app.path("dq.db")).unwrap();
    let edit =
        "UPDATE dq_audit_events SET event = replace(event, 'original', 'forged') WHERE seq = ?";
    assert_eq!(store.execute(edit, [seq]).unwrap(), 1);
    auditor.post("integrity", &page.fields()).await.says(200, &format!("broken at record {seq}"));
}
