//! `dq-proxy rotate-key`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{anchor, assert_refuses, until_served, verify_from};
use crate::support::app::Setup;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(running_proxies_and_earlier_anchors_follow_a_change_of_the_key);

fn key_file(setup: &Setup) -> String {
    fs::read_to_string(setup.path("audit.key")).unwrap()
}

async fn running_proxies_and_earlier_anchors_follow_a_change_of_the_key(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    let (before, old_key) = (anchor(&app).await, key_file(&app));
    if app.store.pick(false, true) {
        assert_refuses(&app, &["rotate-key"], "--prepare").await;
        app.proxy(&["rotate-key", "--prepare"]).await.ok();
    }
    let said = app.proxy(&["rotate-key"]).await.ok();
    app.analyst().query("SELECT 1").await.ok();

    let now = verify_from(&app.serve().await, before).await.public_key;
    assert!(Some(now) != before.public_key && said.contains(&now.to_string()), "{said}");
    let retired = app.path(&format!("audit.key.{}.retired", before.public_key.unwrap().id()));
    assert_eq!(fs::read_to_string(&retired).unwrap(), old_key);
    assert!(!key_file(&app).contains(&old_key));
    for file in [retired, app.path("audit.key")] {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_change_that_fails_at_any_step_is_finished_by_running_it_again() {
    let app = Setup::new().sqlite_shop().start().await;
    let before = anchor(&app).await;
    app.on_store("CREATE TRIGGER fails BEFORE INSERT ON dq_audit_events BEGIN SELECT RAISE(ABORT, 'no'); END").await;
    assert_refuses(&app, &["rotate-key"], "keep both keys").await;
    app.on_store("DROP TRIGGER fails").await;
    let both = key_file(&app);
    app.serve().await.analyst().query("SELECT 1").await.ok();
    app.proxy(&["rotate-key"]).await.ok();
    let new_key = key_file(&app);
    assert!(both.ends_with(&new_key) && both != new_key);

    // Simulate a crash before the old key was removed from the file. The order of the keys does not
    // matter.
    app.write("audit.key", format!("{new_key}{}", both.replace(&new_key, "")));
    app.serve().await.analyst().query("SELECT 1").await.ok();
    assert!(app.proxy(&["rotate-key"]).await.ok().contains("already changed"));
    assert_eq!(key_file(&app), new_key);
    assert_eq!(app.auditor().events("key_changed").await.len(), 1);
    verify_from(&app, before).await;
}

#[tokio::test]
async fn a_replica_without_the_new_key_stops_until_it_is_given_it() {
    let store = Store::postgres().await;
    let first = Setup::new().store(store.clone()).init().await;
    let elsewhere = Setup::new().store(store).sqlite_shop();
    elsewhere.write("audit.key", key_file(&first));
    let replica = elsewhere.start().await;
    first.proxy(&["rotate-key", "--prepare"]).await.ok();
    first.proxy(&["rotate-key"]).await.ok();

    replica.analyst().query("SELECT 1").await.error("unavailable");
    replica.write("audit.key", format!("\u{feff}{}", key_file(&first).replace('\n', "\r\n")));
    until_served(&replica).await;
    replica.auditor().verify_log().await.unwrap();
}
