//! One caller cannot starve the others.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use rustix::process::Signal;
use serde_json::json;
use sqlx::PgConnection;

use crate::support::app::Setup;
use crate::support::postgres::{Database, execute};
use crate::support::process::eventually;

pub const SLOW: &str = "SELECT count(*) FROM shop.orders";

/// [`SLOW`] waits for as long as this session lives.
pub async fn lock_orders(database: &Database) -> PgConnection {
    let mut session = database.connect().await;
    execute(&mut session, "BEGIN; LOCK TABLE shop.orders").await;
    session
}

pub async fn until_waiting(database: &Database, count: usize) {
    let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let reached = async || (database.value(sql).await == count.to_string()).then_some(());
    eventually("the queries wait in the database", reached).await;
}

#[tokio::test]
async fn the_rate_holds_for_each_caller_mapped_or_not() {
    let app = Setup::new().sqlite_shop().config("[limits]\nqueries_per_minute = 3").start().await;
    let other = app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] }));
    let unmapped = app.actor(json!({ "sub": "nobody" }));
    for (caller, code) in [(app.analyst(), "ok"), (unmapped, "no_mapping")] {
        for _ in 0..3 {
            assert_eq!(caller.query("SELECT 1").await.code(), code);
        }
        let reply = caller.query("SELECT 1").await;
        reply.error("busy");
        let seconds: u32 = reply.headers["retry-after"].to_str().unwrap().parse().unwrap();
        assert!((1..=20).contains(&seconds), "{seconds}");
    }
    other.query(&format!("SELECT 1{}", " ".repeat(2 * 4096))).await.ok();
    other.query("SELECT 1").await.error("busy");
}

#[tokio::test]
async fn a_flood_of_slow_queries_leaves_room_for_others_on_the_role() {
    let database = Database::shop().await;
    let limits = "limits = { max_concurrent = 9, pool_size = 3 }";
    let app = Setup::new().postgres_shop(&database).config(limits).start().await;
    let lock = lock_orders(&database).await;
    let flooder = app.analyst();
    let mut flood: FuturesUnordered<_> = (0..30).map(|_| flooder.query(SLOW)).collect();
    for _ in 0..28 {
        let reply = flood.next().await.unwrap();
        reply.error("busy");
        assert!(reply.headers.contains_key("retry-after"));
    }
    until_waiting(&database, 2).await;

    let other = app.actor(json!({ "sub": "other", "groups": ["shop/analyst"] }));
    assert_eq!(other.query("SELECT count(*) FROM shop.customers").await.rows(), json!([["4"]]));
    drop(lock);
    assert_eq!(flood.map(|reply| reply.code()).collect::<Vec<_>>().await, ["ok", "ok"]);
}

#[tokio::test]
async fn sigterm_lets_a_running_query_end_and_writes_its_outcome() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let (lock, analyst) = (lock_orders(&database).await, app.analyst());
    let (reply, ()) = tokio::join!(analyst.query(SLOW), async {
        until_waiting(&database, 1).await;
        app.daemon.signal(Signal::TERM);
        app.daemon.wait_for("stopping").await;
        drop(lock);
    });
    assert_eq!(reply.rows(), json!([["5"]]));
    assert_eq!(app.daemon.wait().await, 0);
    assert_eq!(app.serve().await.auditor().logged("").await[0]["outcome"], "ok");
}

#[tokio::test]
async fn whoami_has_a_rate_limit_of_its_own() {
    let app = Setup::new().sqlite_shop().config("[limits]\nqueries_per_minute = 1").start().await;
    let (analyst, mut answered) = (app.analyst(), 0);
    let refusal = eventually("whoami is refused", async || {
        let replies = join_all((0..100).map(|_| analyst.get("/v1/whoami"))).await;
        answered += replies.iter().filter(|reply| reply.status == 200).count();
        replies.into_iter().find(|reply| reply.status != 200)
    });
    assert!(refusal.await.error("busy").retry_after.is_some());
    assert!(answered >= 600, "{answered}");
    analyst.query("SELECT 1").await.ok();
    app.agent("shop", "hr_reader").get("/v1/whoami").await.ok();
}
