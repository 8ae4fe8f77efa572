//! The store and the audit writer, on SQLite and on PostgreSQL.

mod connections;
mod contents;
mod forgery;
mod keys;
mod load;
mod moving;
mod outages;
mod replicas;
mod retention;
mod upgrades;

use dq_api::audit::{Anchor, Verified};

use crate::support::actor::verify;
use crate::support::app::{Setup, TestApp};
use crate::support::process::eventually;

/// What an auditor remembers after a verification.
async fn anchor(app: &TestApp) -> Anchor {
    let Verified { head, public_key, .. } = app.auditor().verify_log().await.unwrap();
    Anchor { public_key: Some(public_key), head: Some(head) }
}

async fn verify_from(app: &TestApp, anchor: Anchor) -> Verified {
    verify(&app.auditor().records().await, anchor).unwrap()
}

async fn until_served(app: &TestApp) {
    let served = async || (app.analyst().query("SELECT 1").await.status == 200).then_some(());
    eventually("queries are served", served).await;
}

/// Stops the proxy gracefully, so that it has nothing left to write.
async fn stop(app: TestApp) -> Setup {
    app.daemon.signal(rustix::process::Signal::TERM);
    assert_eq!(app.daemon.wait().await, 0);
    app.setup.clone()
}

async fn number(setup: &Setup, sql: &str) -> u64 {
    setup.on_store(sql).await[0][0].as_ref().unwrap().parse().unwrap()
}

/// Every row of the store, apart from the list of its migrations.
async fn dump(setup: &Setup) -> Vec<Vec<Option<String>>> {
    let tables =
        "store mappings budgets audit_events audit_queries audit_tables audit_terms".split(' ');
    let reads = tables.map(|table| format!("SELECT * FROM dq_{table} ORDER BY 1, 2;"));
    setup.on_store(&reads.collect::<String>()).await
}

/// Runs `dq-proxy`, which must fail and name `cause`.
async fn assert_refuses(setup: &Setup, arguments: &[&str], cause: &str) {
    let ran = setup.proxy(arguments).await;
    assert!(ran.status == 1 && ran.to_string().contains(cause), "{arguments:?}: {ran}");
}
