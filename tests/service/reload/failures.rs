//! Reloads that cannot be applied, or only in part, and signals that come at a bad time.

use std::fs;

use rustix::process::Signal;

use super::{SECOND_SOURCE, edited};
use crate::support::app::Setup;
use crate::support::process::{Daemon, eventually};

const ROLE: &str = "[sources.db]\nurl = 'postgres://127.0.0.1:1/db'\n[sources.db.roles.reader]\n";

#[tokio::test]
async fn an_invalid_configuration_changes_nothing_and_the_log_says_why() {
    let app = Setup::new().sqlite_shop().start().await;
    let without_analyst = edited(&app, "roles.analyst", "roles.other");
    let line = format!("dq.toml, line {}", without_analyst.lines().count() + 1);
    let issuer = "[[issuers]]\nname = 'corp'\nissuer = 'https://corp.test'\naudiences = ['dq']\n";
    let mistakes = [
        ("max_rowz = 1".to_owned(), format!("{line}: unknown key `max_rowz`")),
        ("max_rows = 0".into(), format!("{line}: limits.max_rows: must be at least 1")),
        (format!("{ROLE}password_file = 'lost'"), "roles.reader: password_file: cannot".into()),
        (format!("{ROLE}password_env = 'LATER'"), "cannot change while it runs".into()),
        (format!("{issuer}jwks_file = 'lost'"), "issuer `corp`: jwks_file: cannot read".into()),
        (
            format!(
                "{issuer}jwks_file = 'test.jwks'\nlogin = {{ client_id = 'a', client_secret_file = 'lost' }}"
            ),
            "issuer `corp`: client_secret_file: cannot read".into(),
        ),
    ];
    for (mistake, cause) in mistakes {
        let logged = app.reload(&format!("{without_analyst}{mistake}")).await.unwrap_err();
        assert!(logged.contains(&cause), "{cause} is not in: {logged}");
        app.analyst().query("SELECT 1").await.ok();
    }
    assert!(app.auditor().events("config_reloaded").await.is_empty());
    app.reload(&without_analyst).await.unwrap();
    app.analyst().query("SELECT 1").await.error("no_mapping");
}

#[tokio::test]
async fn a_reload_that_cannot_be_logged_does_not_take_effect() {
    let app = Setup::new().sqlite_shop().start().await;
    let store = rusqlite::Connection::open(app.path("dq.db")).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let logged = app.reload(&edited(&app, "roles.analyst", "roles.other")).await.unwrap_err();
    assert!(logged.contains("cannot write to the audit log"), "{logged}");
    drop(store);
    app.analyst().query("SELECT 1").await.ok();
}

#[tokio::test]
async fn settings_that_need_a_restart_are_named_and_the_rest_applies() {
    let app = Setup::new().sqlite_shop().start().await;
    let listener = "listen = '127.0.0.1:1'\nmetrics_listen = '127.0.0.1:2'\nclient_timeout = '1s'
        tls = { cert_file = 'none', key_file = 'none' }\nstore.url = 'sqlite:other.db'";
    let old_store = SECOND_SOURCE.replace("shop.db", "dq.db");
    let changed = edited(&app, r#"listen = "127.0.0.1:0""#, listener) + &old_store;
    // The second reload must still compare with what is in effect, and not with the last file.
    for _ in 0..2 {
        let logged = app.reload(&changed).await.unwrap();
        for setting in ["listen", "metrics_listen", "client_timeout", "tls", "store"] {
            assert!(logged.contains(&format!("`{setting}` needs a restart")), "{logged}");
        }
    }
    assert!(!app.path("other.db").exists());
    let mapping = serde_json::json!({ "issuer": "test", "group": "second/reader", "source": "second", "role": "reader" });
    app.admin().add_mapping(mapping).await;
    // The store that is still in use cannot be read as a source.
    app.agent("second", "reader").query("SELECT * FROM sqlite_schema").await.error("unavailable");
    assert!(!app.reload(&app.config_text()).await.unwrap().contains("restart"));
}

#[tokio::test]
async fn signals_during_the_start_or_a_reload_are_applied_afterwards() {
    // The password command holds up the start or a reload until the test deletes the file `waiting`.
    let command = "touch waiting; while [ -e waiting ]; do sleep 0.02; done; echo secret";
    let setup = Setup::new().config(&format!("{ROLE}password_command = '{command}'")).init().await;
    let daemon = Daemon::start(setup.proxy_command(&["serve"]), setup.path("proxy.log"));
    let held_up = async || setup.path("waiting").exists().then_some(());
    for config in [setup.config_text(), Setup::new().config_text()] {
        eventually("the password command runs", held_up).await;
        setup.write("dq.toml", config);
        (0..3).for_each(|_| daemon.signal(Signal::HUP));
        fs::remove_file(setup.path("waiting")).unwrap();
    }
    let reloads = || daemon.output().matches("reloaded the configuration").count();
    eventually("the last file is applied too", async || (reloads() >= 2).then_some(())).await;
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.wait().await, 0);
    let events = setup.serve().await.auditor().events("config_reloaded").await;
    assert_eq!(events[0]["roles"], serde_json::json!({ "db": ["reader"] }));
    assert_eq!(events[1]["roles"], serde_json::json!({}));
}
