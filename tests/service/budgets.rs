//! `rows_per_day` and `bytes_per_day`.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::actor::{Actor, Reply};
use crate::support::app::{Setup, TestApp};
use crate::support::postgres::Database;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    a_budget_holds_across_replicas_and_concurrent_queries,
    a_budget_survives_a_reload_and_a_crash_and_resets_the_next_day,
);

async fn start(store: Store, limits: &str) -> TestApp {
    Setup::new()
        .store(store)
        .sqlite_shop()
        .config(&format!("limits = {{ {limits} }}"))
        .start()
        .await
}

fn count_to(last: u64) -> String {
    format!(
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {last}) \
         SELECT n FROM c"
    )
}

async fn left(caller: &Actor) -> Value {
    caller.get("/v1/whoami").await.ok()["roles"][0]["budget_left"].clone()
}

#[track_caller]
fn assert_over_budget(reply: &Reply) -> String {
    let error = reply.error("forbidden");
    assert_eq!(error.cause.as_deref(), Some("over_budget"));
    assert!(error.message.ends_with("T00:00:00Z"), "{}", error.message);
    error.message
}

async fn a_budget_holds_across_replicas_and_concurrent_queries(store: Store) {
    let app = start(store, "rows_per_day = 100").await;
    let replica = app.serve().await;
    let (callers, sql) = ([app.analyst(), replica.analyst()], count_to(7));
    let replies = join_all(callers.iter().cycle().take(24).map(|it| it.query(&sql))).await;
    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|it| it.status == 200);
    assert_eq!(served.len(), 14);
    assert!(served.iter().all(|reply| reply.rows().as_array().unwrap().len() == 7));
    refused.into_iter().for_each(|reply| drop(assert_over_budget(reply)));

    assert_eq!(left(&callers[1]).await["rows"], 2);
    callers[0].query(&count_to(2)).await.ok();
    assert!(assert_over_budget(&callers[1].query("SELECT 1").await).contains("is used up"));
    assert_eq!(app.auditor().logged("").await[0]["outcome"], "refused");
    callers[0].get("/v1/schema").await.ok();

    let other = app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] }));
    assert_eq!(left(&other).await["rows"], 100);
    let same_caller = app.actor(json!({ "sub": "analyst", "groups": ["shop/hr_reader"] }));
    same_caller.query(&count_to(200)).await.ok();
    assert_eq!(left(&same_caller).await, Value::Null);
    app.auditor().verify_log().await.unwrap();
}

async fn a_budget_survives_a_reload_and_a_crash_and_resets_the_next_day(store: Store) {
    let app = start(store, "rows_per_day = 100").await;
    app.analyst().query(&count_to(60)).await.ok();
    app.reload(&app.config_text().replace("= 100", "= 90")).await.unwrap();
    app.analyst().query(&count_to(20)).await.ok();
    app.daemon.signal(Signal::KILL);
    app.daemon.wait().await;

    let app = app.serve().await;
    assert_eq!(left(&app.analyst()).await["rows"], 10);
    assert_over_budget(&app.analyst().query(&count_to(11)).await);
    app.on_store("UPDATE dq_budgets SET day = day - 1").await;
    app.analyst().query(&count_to(11)).await.ok();
    assert_eq!(left(&app.analyst()).await["rows"], 79);
}

#[tokio::test]
async fn an_export_over_the_budget_fails_and_delivers_no_more_than_it() {
    let app = start(Store::Sqlite, "rows_per_day = 150_000").await;
    let (analyst, sql) = (app.analyst(), count_to(400_000));
    let export = analyst.post("/v1/export", json!({ "sql": sql })).await;
    let rows = export.text.lines().filter(|line| line.starts_with('[')).count();
    let end: Value = export.text.lines().last().unwrap().parse().unwrap();
    assert!((1..=150_000).contains(&rows), "{rows}");
    assert_eq!(end["error"]["cause"], "over_budget");
    assert_eq!(left(&analyst).await["rows"], 150_000 - rows);
    assert_eq!(app.auditor().finished(1).await[0]["rows"], rows);

    let other = app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] }));
    other.dq(&["query", &count_to(100_000), "--out", "whole.csv"]).await.ok();
    assert_eq!(std::fs::read_to_string(app.path("whole.csv")).unwrap().lines().count(), 100_001);
    other.dq(&["query", &sql, "--out", "cut.csv"]).await.ends_with(4, "it resets at");
    assert!(!app.path("cut.csv").exists());
    other.dq(&["whoami"]).await.ends_with(0, "50000 rows left until");
}

#[tokio::test]
async fn bytes_count_however_they_are_packed() {
    let database = Database::shop().await;
    let setup = Setup::new().postgres_shop(&database);
    let app = setup.config("limits = { bytes_per_day = '3kB' }").start().await;
    let analyst = app.analyst();
    assert_over_budget(&analyst.query("SELECT json_agg(n) FROM generate_series(1, 2000) n").await);
    assert_eq!(left(&analyst).await["bytes"], 3000);
    let mut received = analyst.query("SELECT 1").await.text.len();
    assert_eq!(left(&analyst).await["bytes"], 3000 - received);

    let in_an_error = "SELECT repeat(name, 500)::int FROM shop.customers";
    for _ in 0..2 {
        received += analyst.query(in_an_error).await.error("query_error").message.len();
    }
    assert!(
        received > 2000 && left(&analyst).await["bytes"].as_u64() <= Some(3000 - received as u64)
    );
    assert_over_budget(&analyst.query(in_an_error).await);
}

#[tokio::test]
async fn a_budget_that_could_be_misread_is_refused() {
    for limits in ["rows_per_day = 0", "bytes_per_day = 0", "bytes_per_day = 'much'"] {
        let setup = Setup::new().sqlite_shop().config(&format!("limits = {{ {limits} }}"));
        setup.write_config();
        setup.proxy(&["init"]).await.ends_with(1, "dq.toml, line");
    }
}
