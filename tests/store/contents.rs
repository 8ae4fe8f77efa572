//! What the log keeps, and what it must not.

use dq_api::audit::Hash;
use dq_api::text::prefix;
use futures_util::future::join_all;
use serde_json::json;

use super::{dump, stop};
use crate::support::actor::Actor;
use crate::support::app::Setup;
use crate::support::postgres::Database;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    a_query_and_a_refusal_are_found_by_each_search_column,
    no_text_fails_the_commit_that_it_shares,
    floods_are_counted_and_refusals_are_cut,
);

async fn a_query_and_a_refusal_are_found_by_each_search_column(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    let ana = app.actor(json!({ "email": "ana@example.com", "groups": ["shop/analyst"] }));
    let asked = json!({ "sql": "SELECT count(*) FROM orders", "session": "s1" });
    let id = ana.post("/v1/query", asked).await.ok()["query_id"].take();
    app.agent("shop", "hr_reader").query("DELETE FROM salaries").await.error("not_read_only");

    let auditor = app.auditor();
    let filters =
        "subject=ana email=ana@example.com role=analyst session=s1 table=orders outcome=ok";
    for filter in filters.split(' ') {
        let found = auditor.logged(filter).await;
        assert_eq!((found.len(), &found[0]["query_id"]), (1, &id), "{filter}");
    }
    assert_eq!(auditor.logged("outcome=refused").await[0]["sql"], "DELETE FROM salaries");
    assert_eq!(app.on_store("SELECT seq FROM dq_audit_queries").await.len(), 2);
    auditor.verify_log().await.unwrap();
}

async fn no_text_fails_the_commit_that_it_shares(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    // The text is random, because PostgreSQL would compress a repetitive index entry until it fits.
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..6000).map(|_| random.alphanumeric()).collect();
    let texts = ["a\0b", "\\u0000", "\"'\\", "\u{1}\u{7f}\u{ffff}\u{10ffff}", "1e999", "", &long];
    let odd = texts.iter().map(async |text| {
        let claims = json!({ "sub": format!("s{}", prefix(text, 250)), "email": text, "groups": ["shop/analyst"] });
        let (caller, label) = (app.actor(claims), prefix(text, 256));
        let params = [text.to_string(), "\0".repeat(30_000)];
        let runs = json!({ "sql": "SELECT length(?) + length(?)", "params": params, "session": label, "reason": label });
        let id = caller.post("/v1/query", runs).await.ok()["query_id"].take();
        let refused = json!({ "sql": text, "source": text, "role": text, "session": text });
        assert_ne!(caller.post("/v1/query", refused).await.code(), "unavailable", "{text:?}");
        assert_ne!(caller.query(&format!("SELECT * FROM \"{text}\"")).await.code(), "unavailable");
        (id, params)
    });
    let plain = (0..8).map(async |_| app.analyst().query("SELECT 1").await.ok());
    let (odd, _) = tokio::join!(join_all(odd), join_all(plain));

    let logged = app.auditor().logged("").await;
    assert_eq!(logged.len(), texts.len() * 3 + 8);
    for (id, params) in odd {
        assert_eq!(logged.iter().find(|it| it["query_id"] == id).unwrap()["params"], json!(params));
    }
    app.auditor().verify_log().await.unwrap();
}

async fn floods_are_counted_and_refusals_are_cut(store: Store) {
    const FLOOD: u64 = 150;
    let setup = Setup::new().store(store).sqlite_shop();
    let app = setup.config("[limits]\nqueries_per_minute = 10").start().await;
    let sql = format!("DELETE FROM orders -- {}", "é".repeat(10_000));
    app.analyst().query(&sql).await.error("not_read_only");
    let (forger, greedy) = (app.actor(json!({ "iss": "x".repeat(20_000) })), app.actor(json!({})));
    let flood = |actor| join_all((0..FLOOD).map(move |_| Actor::query(actor, "SELECT 1")));
    let (_, replies) = tokio::join!(flood(&forger), flood(&greedy));
    let busy = replies.iter().filter(|reply| reply.code() == "busy").count() as u64;

    let app = stop(app).await.serve().await;
    let auditor = app.auditor();
    let (rejected, counts) =
        (auditor.events("token_rejected").await, auditor.events("refusals_counted").await);
    let refused = auditor.logged("outcome=refused").await;
    let busy_singly = refused.iter().filter(|it| it["error_code"] == "busy").count();
    for (code, singly, all) in
        [("unauthenticated", rejected.len(), FLOOD), ("busy", busy_singly, busy)]
    {
        let counted = counts.iter().filter(|it| it["error_code"] == code);
        let counted: u64 = counted.map(|it| it["count"].as_u64().unwrap()).sum();
        assert!(counted > 0, "{code}");
        assert_eq!(singly as u64 + counted, all, "{code}");
    }
    assert!(rejected[0].to_string().len() < 4096, "{}", rejected[0]);
    let cut = refused.last().unwrap();
    assert_eq!(cut["sql"], sql[..4096]);
    assert_eq!(
        cut["original_sql"],
        json!({ "bytes": sql.len(), "sha256": Hash::of(&[sql.as_bytes()]) })
    );
}

#[tokio::test]
async fn no_row_token_password_or_database_error_is_logged() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).env("DQ_LOG", "debug").start().await;
    let (analyst, expired) = (app.analyst(), app.actor(json!({ "exp": 1 })));
    let name = "SELECT name FROM shop.customers WHERE id = 1";
    assert_eq!(analyst.query(name).await.rows(), json!([["Ada Moss"]]));
    let error = analyst.query(&format!("SELECT ({name})::int")).await.error("query_error");
    assert!(error.message.contains("Ada Moss"), "{error:?}");
    expired.query("SELECT 1").await.error("unauthenticated");

    assert_eq!(app.auditor().logged("outcome=failed").await[0]["sqlstate"], "22P02");
    let written = format!("{:?}{}", dump(&app).await, app.daemon.output());
    let tokens = [&analyst, &expired].into_iter().flat_map(|actor| actor.token.split('.'));
    for secret in tokens.chain(["Ada Moss", "invalid input", "analyst-pw"]) {
        assert!(!written.contains(secret), "{secret}");
    }
}
