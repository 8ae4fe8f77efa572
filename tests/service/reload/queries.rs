//! What a reload does to running queries, pools, connections and limits.

use std::cell::Cell;
use std::fs;

use futures_util::future::{join, join_all};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{SECOND_SOURCE, edited};
use crate::service::fairness::{SLOW, lock_orders, until_waiting};
use crate::support::actor::send;
use crate::support::app::Setup;
use crate::support::postgres::Database;
use crate::support::process::eventually;

const HR_READER: &str = "[sources.shop.roles.hr_reader]\npassword_file = \"hr_reader.password\"";

async fn sessions_of(database: &Database, user: &str) -> Vec<Vec<Option<String>>> {
    let of_user = format!("datname = current_database() AND usename = '{user}'");
    database.execute(&format!("SELECT pid FROM pg_stat_activity WHERE {of_user}")).await
}

#[tokio::test]
async fn under_load_a_source_is_added_and_a_role_removed_and_no_call_fails() {
    let database = Database::shop().await;
    let setup = Setup::new().sqlite_file("shop.db", "CREATE TABLE t (n); INSERT INTO t VALUES (7)");
    let app = setup.postgres_shop(&database).start().await;
    let (analyst, hr_reader) = (app.analyst(), app.agent("shop", "hr_reader"));
    let (calls, done) = (Cell::new(0), Cell::new(false));
    let load = join_all([(); 2].map(async |()| {
        while !done.get() {
            let ran = analyst.dq(&["query", "SELECT count(*) AS n FROM shop.customers"]).await;
            assert_eq!(ran.ok(), "n\n4\n");
            calls.set(calls.get() + 1);
        }
    }));
    let more_calls = async || {
        let wanted = calls.get() + 6;
        eventually("more calls succeed", async || (calls.get() >= wanted).then_some(())).await;
    };

    // The export is of the role that will be removed, and cannot end while the lock is held.
    database
        .execute(
            "GRANT USAGE ON SCHEMA shop TO hr_reader; GRANT SELECT ON shop.orders TO hr_reader",
        )
        .await;
    let lock = lock_orders(&database).await;
    let sql = "SELECT n FROM generate_series(1, 20000) n, shop.orders";
    let arguments = ["query", sql, "--out", "all.csv"];
    let reload = async {
        until_waiting(&database, 1).await;
        more_calls().await;
        let sessions = sessions_of(&database, "analyst").await;
        app.reload(&(edited(&app, HR_READER, "") + SECOND_SOURCE)).await.unwrap();

        hr_reader.query("SELECT 1").await.error("no_mapping");
        let mapping = json!({ "issuer": "test", "group": "second/reader", "source": "second", "role": "reader" });
        app.admin().add_mapping(mapping).await;
        let reader = app.agent("second", "reader");
        assert_eq!(reader.dq(&["query", "SELECT n FROM t"]).await.ok(), "n\n7\n");
        more_calls().await;
        let after = sessions_of(&database, "analyst").await;
        assert!(!sessions.is_empty() && sessions.iter().all(|pid| after.contains(pid)));
        drop(lock);
    };
    let export = async {
        join(async { hr_reader.dq(&arguments).await.ok() }, reload).await;
        done.set(true);
    };
    join(load, export).await;
    assert_eq!(fs::read_to_string(app.path("all.csv")).unwrap().lines().count(), 1 + 100_000);
    let closed = async || sessions_of(&database, "hr_reader").await.is_empty().then_some(());
    eventually("the removed role's pool is closed", closed).await;

    let auditor = app.auditor();
    let [reloaded] = &auditor.events("config_reloaded").await[..] else { panic!("not one event") };
    assert_eq!(reloaded["roles"], json!({ "second": ["reader"], "shop": ["analyst"] }));
    let started = &auditor.events("proxy_started").await[0];
    for field in ["release", "instance", "issuers", "admins", "auditors"] {
        assert!(!started[field].is_null() && reloaded[field] == started[field], "{field}");
    }
    auditor.dqctl(&["audit", "verify"]).await.ok();
}

#[tokio::test]
async fn a_connection_that_stays_open_gets_the_new_configuration() {
    let app = Setup::new().sqlite_shop().start().await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let max_rows = async || {
        let request = client.get(format!("{}/v1/whoami", app.url)).bearer_auth(app.analyst().token);
        send(request).await.ok()["roles"][0]["max_rows"].take()
    };
    assert_eq!(max_rows().await, 10_000);
    app.reload(&(app.config_text() + "max_rows = 2")).await.unwrap();
    assert_eq!(max_rows().await, 2);
}

#[tokio::test]
async fn a_rate_limit_is_not_reset_even_when_it_changes() {
    let app = Setup::new().sqlite_shop().config("[limits]\nqueries_per_minute = 2").start().await;
    let analyst = app.analyst();
    for code in ["ok", "ok", "busy"] {
        assert_eq!(analyst.query("SELECT 1").await.code(), code);
    }
    app.reload(&app.config_text()).await.unwrap();
    analyst.query("SELECT 1").await.error("busy");
    app.reload(&edited(&app, "minute = 2", "minute = 3")).await.unwrap();
    for code in ["ok", "busy"] {
        assert_eq!(analyst.query("SELECT 1").await.code(), code);
    }
}

#[tokio::test]
async fn running_queries_count_against_a_changed_concurrency_limit() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let (lock, analyst) = (lock_orders(&database).await, app.analyst());
    let (slow, ()) = join(analyst.query(SLOW), async {
        until_waiting(&database, 1).await;
        app.reload(&(app.config_text() + "max_concurrent = 1")).await.unwrap();
        analyst.query("SELECT 1").await.error("busy");
        drop(lock);
    })
    .await;
    slow.ok();
    analyst.query("SELECT 1").await.ok();
}

/// `kill -HUP $(pidof dq-proxy)` and `systemctl kill` signal the workers as well as the proxy.
#[tokio::test]
async fn a_sqlite_worker_survives_the_signal() {
    let app = Setup::new().sqlite_shop().start().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000) \
        SELECT printf('%.9000c', 'x') FROM n";
    let request = app.analyst().request(reqwest::Method::POST, "/v1/export");
    // The worker cannot finish while the reply is unread.
    let unread = request.json(&json!({ "sql": sql })).send().await.unwrap();
    let threads = fs::read_dir(format!("/proc/{}/task", app.daemon.id())).unwrap();
    let children = threads.flat_map(|it| fs::read_to_string(it.unwrap().path().join("children")));
    let worker = children.collect::<String>().trim().parse().unwrap();
    kill_process(Pid::from_raw(worker).unwrap(), Signal::HUP).unwrap();
    app.reload(&app.config_text()).await.unwrap();
    assert_eq!(unread.text().await.unwrap().lines().count(), 4002);
    assert_eq!(app.auditor().finished(1).await[0]["outcome"], "ok");
}
