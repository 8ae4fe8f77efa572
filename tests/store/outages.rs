//! No query runs while the store fails, and service resumes when the store recovers.

use std::fs;

use serde_json::json;

use super::{number, stop, until_served};
use crate::support::app::{Setup, TestApp};
use crate::support::link::Link;
use crate::support::postgres::{ANALYST, Database, execute};
use crate::support::process::eventually;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_store_that_is_full_or_unreadable_stops_every_query);

/// A proxy, and a view of what it sends to its source.
struct WatchedProxy {
    app: TestApp,
    source: Link,
    _database: Database,
}

impl WatchedProxy {
    async fn start(setup: Setup) -> Self {
        let database = Database::shop().await;
        let source = Link::to(&database).await;
        let setup = setup.source("shop", &format!("{}?sslmode=disable", source.url));
        let app = setup.role("shop", ANALYST).start().await;
        app.analyst().query("SELECT 'before'").await.ok();
        Self { app, source, _database: database }
    }

    async fn assert_unavailable(&self) {
        let (analyst, unmapped) = (self.app.analyst(), self.app.actor(json!({})));
        let (query, refusal) = tokio::join!(
            analyst.query("SELECT 'unlogged' FROM shop.orders"),
            unmapped.query("SELECT 1")
        );
        query.error("unavailable");
        refusal.error("unavailable");
    }

    async fn assert_resumes(&self) {
        until_served(&self.app).await;
        let sent = self.source.sent();
        assert!(sent.contains("'before'") && !sent.contains("'unlogged'"));
        assert_eq!(self.app.auditor().logged("").await.last().unwrap()["outcome"], "ok");
        self.app.auditor().verify_log().await.unwrap();
    }
}

async fn a_store_that_is_full_or_unreadable_stops_every_query(store: Store) {
    // The third of a commit's four statements fails, as it would on a disk that has just filled.
    let full = store.pick(
        "CREATE TRIGGER no_room BEFORE INSERT ON dq_audit_tables BEGIN SELECT RAISE(ABORT, 'full'); END",
        "ALTER TABLE dq_audit_tables ADD CONSTRAINT no_room CHECK (false) NOT VALID",
    );
    let room =
        store.pick("DROP TRIGGER no_room", "ALTER TABLE dq_audit_tables DROP CONSTRAINT no_room");
    let watched = WatchedProxy::start(Setup::new().store(store)).await;
    let app = &watched.app;

    app.on_store(full).await;
    app.analyst().query("SELECT 'unlogged' FROM shop.orders").await.error("unavailable");
    app.on_store(room).await;
    watched.assert_resumes().await;

    app.on_store("CREATE TABLE kept AS SELECT * FROM dq_store; DELETE FROM dq_store").await;
    watched.assert_unavailable().await;
    app.admin().get("/readyz").await.error("unavailable");
    app.admin().get("/v1/mappings").await.error("unavailable");
    app.on_store("INSERT INTO dq_store SELECT * FROM kept").await;
    watched.assert_resumes().await;

    let app = stop(watched.app).await.serve().await;
    let counts = app.auditor().events("refusals_counted").await;
    assert_eq!(counts.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), 3);
}

/// These cases share one test and run concurrently, because each spends most of its time waiting.
#[tokio::test]
async fn a_store_that_is_locked_or_silent_stops_every_query() {
    let locked_file = async {
        let watched = WatchedProxy::start(Setup::new()).await;
        let lock = rusqlite::Connection::open(watched.app.path("dq.db")).unwrap();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        watched.assert_unavailable().await;
        drop(lock);
        watched.assert_resumes().await;
    };
    let locked_table = async {
        let store = Database::empty().await;
        let watched = WatchedProxy::start(Setup::new().store_in(&store, &store.url())).await;
        let mut lock = store.connect().await;
        execute(&mut lock, "BEGIN; LOCK TABLE dq_audit_events").await;
        watched.assert_unavailable().await;
        drop(lock);
        watched.assert_resumes().await;
    };
    let unreachable = async {
        let store = Database::empty().await;
        let link = Link::to(&store).await;
        let watched = WatchedProxy::start(Setup::new().store_in(&store, &link.url)).await;
        link.cut().await;
        watched.assert_unavailable().await;
        link.mend();
        watched.assert_resumes().await;
        link.stall().await;
        watched.assert_unavailable().await;
        link.mend();
        watched.assert_resumes().await;
    };
    tokio::join!(locked_file, locked_table, unreachable);
}

#[tokio::test]
async fn a_file_that_is_gone_is_neither_written_to_nor_created_again() {
    let watched = WatchedProxy::start(Setup::new()).await;
    for name in ["dq.db", "dq.db-wal"] {
        let (file, away) = (watched.app.path(name), watched.app.path("away"));
        fs::rename(&file, &away).unwrap();
        watched.assert_unavailable().await;
        assert!(!file.exists());
        fs::rename(&away, &file).unwrap();
        watched.assert_resumes().await;
    }
}

#[tokio::test]
async fn no_query_is_missing_from_the_log_after_its_write_ahead_log_was_deleted() {
    let app = Setup::new().sqlite_shop().start().await;
    app.analyst().query("SELECT 'before'").await.ok();
    app.auditor().finished(1).await;
    fs::remove_file(app.path("dq.db-wal")).unwrap();
    for _ in 0..3 {
        app.analyst().query("SELECT 'after'").await.error("unavailable");
        assert_eq!(app.analyst().get("/readyz").await.status, 503);
    }
    app.daemon.wait_for("dq.db-wal was moved or deleted").await;
    app.daemon.signal(rustix::process::Signal::TERM);
    app.daemon.wait().await;

    let app = app.serve().await;
    let logged = app.auditor().logged("").await;
    assert_eq!(Vec::from_iter(logged.iter().map(|query| &query["sql"])), ["SELECT 'before'"]);
    app.auditor().verify_log().await.unwrap();
}

#[tokio::test]
async fn a_commit_whose_acknowledgement_is_lost_is_not_written_twice() {
    let store = Store::postgres().await;
    let Store::Postgres(database) = store.clone() else { unreachable!() };
    let link = Link::to(&database).await;
    let setup =
        Setup::new().store(store).store_in(&database, &format!("{}?sslmode=disable", link.url));
    let app = setup.sqlite_shop().start().await;
    let (analyst, auditor) = (app.analyst(), app.auditor());

    // A proxy that is the only writer commits in one round trip, and resolves a lost reply within
    // the same request.
    link.lose_reply_to("SELECT 'alone'");
    analyst.query("SELECT 'alone'").await.ok();
    auditor.finished(1).await;
    link.lose_reply_to("query_finished");
    analyst.query("SELECT 'outcome'").await.ok();
    let outcomes = "SELECT count(start_seq) FROM dq_audit_events";
    eventually("it is written", async || (number(&app, outcomes).await == 2).then_some(())).await;
    let is_ready = async || (auditor.get("/readyz").await.status == 200).then_some(());
    eventually("the proxy has found that out", is_ready).await;

    // After another writer's commit, the proxy takes the lock before it writes.
    let _other = app.serve().await;
    link.lose_reply_to("COMMIT\0");
    analyst.query("SELECT 'never ran'").await.error("unavailable");

    let logged = auditor.finished(3).await;
    let told: Vec<_> = logged.iter().map(|it| json!([it["sql"], it["outcome"]])).collect();
    let expected =
        [["SELECT 'alone'", "ok"], ["SELECT 'outcome'", "ok"], ["SELECT 'never ran'", "failed"]];
    assert_eq!(json!(told), json!(expected));
    assert_eq!(number(&app, outcomes).await, 3);
    auditor.verify_log().await.unwrap();
}
