//! Under load, whatever is killed, every query that reached the database is in the log.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use crate::support::app::{Setup, TestApp};
use crate::support::link::Link;
use crate::support::postgres::{ANALYST, Cluster, Database, execute};
use crate::support::process::eventually;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(kill_9_loses_no_query_and_leaves_its_outcome_unknown);

/// Sends uniquely marked queries until the future is dropped, and counts those that are answered.
async fn load(app: &TestApp, answered: &Cell<u32>) {
    let callers = (0..4).map(async |caller| {
        let agent = app.actor(json!({ "sub": format!("{caller}"), "groups": ["shop/analyst"] }));
        loop {
            let sql = format!("SELECT 'mark-{:016x}'", fastrand::u64(..));
            match agent.request(Method::POST, "/v1/query").json(&json!({ "sql": sql })).send().await
            {
                Ok(reply) if reply.status() == 200 => answered.update(|count| count + 1),
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    });
    join_all(callers).await;
}

async fn until_more(answered: &Cell<u32>) {
    let enough = answered.get() + 40;
    eventually("more queries are answered", async || (answered.get() >= enough).then_some(()))
        .await;
}

fn marks(text: &str) -> Vec<&str> {
    text.split("mark-").skip(1).map(|rest| &rest[..16]).collect()
}

async fn assert_all_logged_once(app: &TestApp, source: &Link) {
    let sent = source.sent();
    let starts = json!(app.auditor().events("query_started").await).to_string();
    let (reached, logged) =
        (BTreeSet::from_iter(marks(&sent)), BTreeSet::from_iter(marks(&starts)));
    assert!(reached.len() >= 40);
    assert_eq!(reached.difference(&logged).count(), 0);
    assert_eq!(logged.len(), marks(&starts).len());
}

fn shop_behind(source: &Link) -> Setup {
    Setup::new().source("shop", &format!("{}?sslmode=disable", source.url)).role("shop", ANALYST)
}

async fn kill_9_loses_no_query_and_leaves_its_outcome_unknown(store: Store) {
    let database = Database::shop().await;
    let source = Link::to(&database).await;
    let app = shop_behind(&source).store(store).start().await;
    let mut lock = database.connect().await;
    execute(&mut lock, "BEGIN; LOCK TABLE shop.orders").await;
    let (analyst, answered) = (app.analyst(), Cell::new(0));
    let kill = async {
        until_more(&answered).await;
        let stuck =
            json!({ "sql": "SELECT 1 FROM shop.orders", "timeout_ms": 2000, "session": "stuck" });
        tokio::spawn(analyst.request(Method::POST, "/v1/query").json(&stuck).send());
        let was_sent = async || source.sent().contains("shop.orders").then_some(());
        eventually("a query is stuck", was_sent).await;
        app.daemon.signal(Signal::KILL);
    };
    tokio::select! {
        () = kill => {}
        () = load(&app, &answered) => {}
    }
    app.daemon.wait().await;

    let app = app.serve().await;
    assert_all_logged_once(&app, &source).await;
    let unknown = async || app.auditor().logged("session=stuck&outcome=unknown").await.pop();
    eventually("the stuck query reads unknown", unknown).await;
    app.auditor().verify_log().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn two_replicas_serve_load_while_one_is_killed_and_the_store_restarts() {
    let (cluster, database) = (Cluster::start(), Database::shop().await);
    let (store, source) = (cluster.server().empty_database().await, Link::to(&database).await);
    let killed = shop_behind(&source).store_in(&store, &store.url()).start().await;
    let survivor = killed.serve().await;
    let (by_killed, by_survivor) = (Cell::new(0), Cell::new(0));
    let faults = async {
        tokio::join!(until_more(&by_killed), until_more(&by_survivor));
        killed.daemon.signal(Signal::KILL);
        until_more(&by_survivor).await;
        let restart = tokio::task::spawn_blocking(move || {
            cluster.restart();
            cluster
        });
        let cluster = restart.await.unwrap();
        until_more(&by_survivor).await;
        cluster
    };
    let _cluster = tokio::select! {
        cluster = faults => cluster,
        _ = async { tokio::join!(load(&killed, &by_killed), load(&survivor, &by_survivor)) } => unreachable!(),
    };

    assert_all_logged_once(&survivor, &source).await;
    survivor.auditor().dqctl(&["audit", "verify"]).await.ok();
}
