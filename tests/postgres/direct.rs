//! With no pooler in between, a connection gets dq's settings at login and not in each transaction.

use futures_util::future::join_all;
use serde_json::json;

use super::values::{assert_exact_values, set_awkward_defaults};
use crate::support::app::{Setup, TestApp};
use crate::support::link::Link;
use crate::support::postgres::{ANALYST, Cluster, Database, PgBouncer, execute};
use crate::support::process::eventually;

/// Where a setting that the guard relies on comes from: the login, or the transaction.
const SOURCE: &str = "SELECT source FROM pg_settings WHERE name = 'standard_conforming_strings'";
const END_SESSIONS: &str = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = 'analyst'";

async fn start(url: &str) -> TestApp {
    let setup = Setup::new().source("shop", url).role("shop", ANALYST);
    setup.config("limits = { pool_size = 1 }").start().await
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn settings_from_the_login_outrank_the_role_the_url_and_a_reloaded_configuration() {
    let cluster = Cluster::start();
    let database = cluster.server().shop_database().await;
    let app = start(&format!("{}?options=-c%20extra_float_digits%3D-3", database.url())).await;
    let analyst = app.analyst();
    assert_eq!(analyst.query(SOURCE).await.rows(), json!([["client"]]));
    for setting in [
        "standard_conforming_strings = off",
        "bytea_output = escape",
        "DateStyle = German",
        "work_mem = 777",
    ] {
        database.execute(&format!("ALTER SYSTEM SET {setting}")).await;
    }
    database.execute("SELECT pg_reload_conf()").await;
    let is_reloaded = async || {
        let work_mem = analyst.query("SELECT current_setting('work_mem')").await;
        (work_mem.rows() == json!([["777kB"]])).then_some(())
    };
    eventually("the session has reloaded", is_reloaded).await;
    assert_exact_values(&analyst).await;

    set_awkward_defaults(&database).await;
    database
        .execute(&format!("ALTER ROLE analyst IN DATABASE {} RESET DateStyle", database.name))
        .await;
    database.execute(END_SESSIONS).await;
    assert_exact_values(&analyst).await;
    assert_eq!(analyst.query(SOURCE).await.rows(), json!([["client"]]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn the_order_of_day_and_month_is_kept_wherever_it_is_set() {
    let cluster = Cluster::start();
    let database = cluster.server().shop_database().await;
    // A second login must wait until the first has ended.
    database.execute("ALTER ROLE analyst CONNECTION LIMIT 1").await;
    let app = start(&database.url()).await;
    let date = async || app.analyst().query("SELECT date '01/02/2024'").await.rows();
    let name = &database.name;
    for scope in
        ["ROLE analyst", &format!("DATABASE {name}"), &format!("ROLE analyst IN DATABASE {name}")]
    {
        assert_eq!(date().await, json!([["2024-01-02"]]));
        for (change, expected) in
            [("SET datestyle = 'SQL, DMY'", "2024-02-01"), ("RESET ALL", "2024-01-02")]
        {
            database.execute(&format!("ALTER {scope} {change}")).await;
            database.execute(END_SESSIONS).await;
            assert_eq!(date().await, json!([[expected]]), "{scope} {change}");
        }
    }
    database.execute(END_SESSIONS).await;
    let app = start(&format!("{}?options=-c%20DateStyle%3DSQL,DMY", database.url())).await;
    let day_first = app.analyst().query("SELECT date '01/02/2024'").await;
    assert_eq!(day_first.rows(), json!([["2024-02-01"]]));
}

#[tokio::test]
async fn the_server_has_each_querys_own_time_limit() {
    let database = Database::shop().await;
    let app = start(&database.url()).await;
    let sql = "SELECT setting, pg_backend_pid() FROM pg_settings WHERE name = 'statement_timeout'";
    let limit = async |timeout_ms: Option<u64>| {
        let request = json!({ "sql": sql, "timeout_ms": timeout_ms });
        let rows = app.analyst().post("/v1/query", request).await.rows();
        [0, 1].map(|at| rows[0][at].as_str().unwrap().parse::<u64>().unwrap())
    };
    let [usual, process] = limit(None).await;
    assert!((20_000..=30_001).contains(&usual), "{usual}");
    assert!((1..=9_001).contains(&limit(Some(9_000)).await[0]));

    let config = app.config_text().replace("pool_size = 1", "pool_size = 1, timeout = '10m'");
    app.reload(&config).await.unwrap();
    let [raised, same_process] = limit(None).await;
    assert!(raised > 500_000, "{raised}");
    assert_eq!(same_process, process);
}

#[tokio::test]
async fn settings_from_the_url_are_not_taken_to_include_the_time_limit() {
    let database = Database::shop().await;
    set_awkward_defaults(&database).await;
    let settings = [
        "standard_conforming_strings%3Don",
        "bytea_output%3Dhex",
        "extra_float_digits%3D3",
        "DateStyle%3DISO",
    ];
    let app =
        start(&format!("{}?options=-c%20{}", database.url(), settings.join("%20-c%20"))).await;
    for _ in 0..5 {
        let is_limited =
            app.analyst().query("SELECT current_setting('statement_timeout') <> '0'").await;
        assert_eq!(is_limited.rows(), json!([["t"]]));
    }
}

#[tokio::test]
async fn a_role_that_cannot_read_its_settings_sets_them_in_each_transaction() {
    let database = Database::shop().await;
    set_awkward_defaults(&database).await;
    database.execute("REVOKE SELECT ON pg_settings FROM PUBLIC").await;
    assert_exact_values(&start(&database.url()).await.analyst()).await;
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_pooler_is_never_taken_for_the_server() {
    let database = Database::shop().await;
    let pooler = PgBouncer::start(&database, ANALYST, "pool_mode = session").await;
    let app = start(&pooler.url).await;
    for _ in 0..2 {
        assert_eq!(app.analyst().query(SOURCE).await.rows(), json!([["session"]]));
        database.execute(END_SESSIONS).await;
    }
}

#[tokio::test]
async fn only_a_connection_that_has_answered_since_the_query_came_is_not_probed() {
    const FLUSH: &str = "H\0\0\0\x04";
    const ON_IDLE: &str = "SELECT 'on an idle connection'";
    const ENDLESS: &str =
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) TABLE n OFFSET 1e15";
    let database = Database::shop().await;
    let link = Link::to(&database).await;
    let app = start(&format!("{}?sslmode=disable", link.url)).await;
    // It fills the caches, so that the queries below need no connection until they run.
    app.analyst().query("SELECT 1").await.ok();
    app.analyst().query(ON_IDLE).await.ok();
    let mut lock = database.connect().await;
    execute(&mut lock, "BEGIN; LOCK shop.orders").await;

    // The first holds the only connection until all are admitted. They then run in this order.
    let queries =
        ["TABLE shop.orders", "SELECT 'second'", "SELECT 1 / 0", "SELECT 'fourth'", ENDLESS];
    let admitted = async |count: usize| {
        let is_logged = async || (app.auditor().logged("").await.len() >= 2 + count).then_some(());
        eventually("the queries ahead are admitted", is_logged).await;
    };
    let run = async |(at, sql): (usize, &str)| {
        admitted(at).await;
        let caller = app.actor(json!({ "sub": at.to_string(), "groups": ["shop/analyst"] }));
        caller
            .post(
                "/v1/query",
                json!({ "sql": sql, "timeout_ms": (sql == ENDLESS).then_some(4_000) }),
            )
            .await
    };
    let (replies, ()) = tokio::join!(join_all(queries.into_iter().enumerate().map(run)), async {
        admitted(queries.len()).await;
        execute(&mut lock, "ROLLBACK").await;
    });
    replies[2].error("query_error");
    assert_eq!(replies[3].rows(), json!([["fourth"]]));
    replies[4].error("timeout");

    let sent = link.sent();
    let was_probed = |sql: &str| {
        assert_eq!(sent.matches(sql).count(), 1, "{sql}");
        sent.split(sql).next().unwrap().rsplit("BEGIN READ ONLY").next().unwrap().contains(FLUSH)
    };
    assert_eq!(
        [ON_IDLE, queries[2], queries[3], ENDLESS].map(was_probed),
        [true, false, false, false]
    );
}
