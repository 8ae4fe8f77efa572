//! Several proxies on one store.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::until_served;
use crate::support::app::Setup;
use crate::support::postgres::{Database, execute};
use crate::support::process::eventually;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    replicas_that_begin_together_share_one_log,
    a_revocation_holds_from_the_next_query_on_every_replica,
);

async fn replicas_that_begin_together_share_one_log(store: Store) {
    let setup = Setup::new().store(store).sqlite_shop();
    setup.write_config();
    let replicas = (0..4).map(async |_| (setup.proxy(&["init"]).await.ok(), setup.serve().await));
    let replicas = join_all(replicas).await;

    for made in ["created the store", "created the key"] {
        assert_eq!(replicas.iter().filter(|(said, _)| said.contains(made)).count(), 1, "{made}");
    }
    let auditor = replicas[0].1.auditor();
    assert_eq!(auditor.events("log_created").await.len(), 1);
    assert_eq!(auditor.events("proxy_started").await.len(), 4);
    auditor.verify_log().await.unwrap();
}

async fn a_revocation_holds_from_the_next_query_on_every_replica(store: Store) {
    let first = Setup::new().store(store).sqlite_shop().start().await;
    let second = first.serve().await;
    let granted = first.admin().get("/v1/mappings").await.ok()["mappings"].take();
    for (changer, other) in [(&first, &second), (&second, &first)] {
        // Enough queries for `other` to assume that it is the only writer, and use the lock-free
        // commit.
        for _ in 0..3 {
            other.analyst().query("SELECT 1").await.ok();
        }
        changer.admin().set_mappings(json!([])).await.ok();
        other.analyst().query("SELECT 1").await.error("no_mapping");
        changer.analyst().query("SELECT 1").await.error("no_mapping");
        changer.admin().set_mappings(granted.clone()).await.ok();
        other.analyst().query("SELECT 1").await.ok();
    }
    assert_eq!(first.auditor().finished(12).await.len(), 12);
    second.auditor().verify_log().await.unwrap();
}

#[tokio::test]
async fn one_replicas_restart_leaves_anothers_query_running() {
    let database = Database::shop().await;
    let app = Setup::new().store(Store::postgres().await).postgres_shop(&database).start().await;
    let mut lock = database.connect().await;
    execute(&mut lock, "BEGIN; LOCK TABLE shop.orders").await;
    let restart = async {
        eventually("it runs", async || database.is_running("shop.orders").await.then_some(()))
            .await;
        drop(app.serve().await);
        let restarted = app.serve().await;
        assert_eq!(restarted.auditor().logged("").await[0]["outcome"], "running");
        drop(lock);
        restarted
    };
    let analyst = app.analyst();
    let (reply, restarted) = tokio::join!(analyst.query("SELECT 1 FROM shop.orders"), restart);
    reply.ok();
    assert_eq!(restarted.auditor().finished(1).await[0]["outcome"], "ok");
}

#[tokio::test]
async fn a_replica_that_stalls_with_the_lock_loses_it() {
    let store = Database::empty().await;
    let stalled = Setup::new().store_in(&store, &store.url()).sqlite_shop().start().await;
    let other = stalled.serve().await;
    let a_proxy_is = async |state: &str| {
        let find = format!(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
             AND application_name = 'dq store' AND {state}"
        );
        !store.execute(&find).await.is_empty()
    };
    // On a busy machine the replica can give up its wait before it is stopped, so this may repeat.
    eventually("a replica is stopped with the lock", async || {
        let mut lock = store.connect().await;
        execute(&mut lock, "BEGIN; SELECT FROM dq_store FOR UPDATE").await;
        // A readiness check always takes the lock before it commits.
        let probe = tokio::spawn(stalled.admin().request(reqwest::Method::GET, "/readyz").send());
        while !probe.is_finished() && !a_proxy_is("wait_event_type = 'Lock'").await {}
        stalled.daemon.signal(Signal::STOP);
        execute(&mut lock, "ROLLBACK").await;
        while a_proxy_is("state = 'active'").await {}
        let holds_it = a_proxy_is("state = 'idle in transaction'").await;
        if !holds_it {
            stalled.daemon.signal(Signal::CONT);
        }
        holds_it.then_some(())
    })
    .await;
    other.analyst().query("SELECT 1").await.ok();
    stalled.daemon.signal(Signal::CONT);

    until_served(&stalled).await;
    stalled.auditor().verify_log().await.unwrap();
}

#[tokio::test]
async fn a_replica_with_another_key_cannot_join() {
    let store = Store::postgres().await;
    let _first = Setup::new().store(store.clone()).init().await;
    let stranger = Setup::new().init().await.store(store);
    stranger.write_config();
    for command in ["init", "serve"] {
        super::assert_refuses(&stranger, &[command], "the log is signed by the key").await;
    }
}
