//! `dq-proxy move-store`.

use super::{anchor, assert_refuses, dump, number, stop, verify_from};
use crate::support::app::Setup;
use crate::support::store::Store;

const MOVE: &[&str] = &["move-store", "--from", "dq.db"];

/// The same folder, with a configuration that names an empty database.
async fn with_new_store(old: &Setup) -> Setup {
    let new = old.clone().store(Store::postgres().await);
    new.write_config();
    new
}

#[tokio::test]
async fn a_move_keeps_every_row_and_closes_the_old_store_even_to_a_running_proxy() {
    let old = Setup::new().sqlite_shop().start().await;
    old.analyst().query("SELECT 'é' FROM orders JOIN customers").await.ok();
    old.proxy(&["rotate-key"]).await.ok();
    old.analyst().query("DELETE FROM orders").await.error("not_read_only");
    let anchor = anchor(&old).await;

    let new = with_new_store(&old).await;
    let said = new.proxy(MOVE).await.ok();
    assert!(said.contains(&anchor.head.unwrap().hash.to_string()), "{said}");
    // The first row is the store's own state.
    assert_eq!(dump(&new).await[1..], dump(&old).await[1..]);
    old.analyst().query("SELECT 1").await.error("unavailable");
    assert_refuses(&new, MOVE, "already holds a log").await;

    let app = new.serve().await;
    app.analyst().query("SELECT 1").await.ok();
    assert_eq!(verify_from(&app, anchor).await.first_seq, 1);

    assert_refuses(&with_new_store(&old).await, MOVE, "was moved to postgres://").await;
    old.write_config();
    for command in ["serve", "init", "rotate-key"] {
        assert_refuses(&old, &[command], "was moved to postgres://").await;
    }
}

#[tokio::test]
async fn a_move_that_is_refused_or_fails_loses_nothing() {
    let old = stop(Setup::new().sqlite_shop().start().await).await;
    let before = dump(&old).await;
    assert_refuses(&old, MOVE, "first set store.url").await;
    let used = with_new_store(&old).await.init().await;
    assert_refuses(&used, MOVE, "already holds a log").await;

    let new = with_new_store(&old).await;
    assert_refuses(&new, &["move-store", "--from", "shop.db"], "there is no store at").await;
    for (table, column, cause) in [
        ("dq_audit_events", "event", "record 2: its event does not match"),
        ("dq_mappings", "mappings", "the mappings in force"),
    ] {
        let swap =
            |from, to| format!("UPDATE {table} SET {column} = replace({column}, '{from}', '{to}')");
        old.on_store(&swap("hr_reader", "intruder")).await;
        assert_refuses(&new, MOVE, cause).await;
        old.on_store(&swap("intruder", "hr_reader")).await;
    }
    assert_eq!(dump(&old).await, before);

    // The new store fails at the very end, when the old one is already closed.
    new.on_store(
        "CREATE TABLE nothing (revision bigint PRIMARY KEY); ALTER TABLE dq_mappings ADD CONSTRAINT
         late FOREIGN KEY (revision) REFERENCES nothing DEFERRABLE INITIALLY DEFERRED",
    )
    .await;
    assert_refuses(&new, MOVE, "run this again").await;
    assert_eq!(number(&new, "SELECT count(*) FROM dq_audit_events").await, 0);
    new.on_store("DROP TABLE nothing CASCADE").await;
    new.proxy(MOVE).await.ok();
    assert_eq!(dump(&new).await[1..], before[1..]);
}
