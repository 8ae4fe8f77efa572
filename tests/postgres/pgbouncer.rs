//! A source behind PgBouncer in transaction mode, where a session is lent for one transaction.

use futures_util::future::join_all;
use serde_json::json;

use super::values::{assert_exact_values, set_awkward_defaults};
use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database, PgBouncer};
use crate::support::process::eventually;

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn callers_share_a_poolers_session_and_nothing_else() {
    let database = Database::shop().await;
    set_awkward_defaults(&database).await;
    let one_session = "pool_mode = transaction\ndefault_pool_size = 1";
    let pooler = PgBouncer::start(&database, ANALYST, one_session).await;
    let setup = Setup::new().source("shop", &pooler.url).role("shop", ANALYST);
    let app = setup.config("limits = { timeout = '10m' }").start().await;
    let analyst = app.analyst();
    assert_exact_values(&analyst).await;
    analyst.get("/v1/schema").await.ok();

    let callers = (0..6).map(async |caller| {
        let agent = app.actor(json!({ "sub": format!("{caller}"), "groups": ["shop/analyst"] }));
        for round in 0..8 {
            let own = format!("{caller}\\{round}");
            let echo = json!({ "sql": "SELECT $1, current_setting('transaction_read_only')", "params": [own] });
            assert_eq!(agent.post("/v1/query", echo).await.rows(), json!([[own, "on"]]));
            agent.query("SELECT 1 / 0").await.error("query_error");
        }
    });
    join_all(callers).await;

    // The one session is free again only if each of these was really stopped.
    let capped = analyst.query("SELECT generate_series(1, 1e12)").await.ok();
    assert_eq!(capped["truncated"], true);
    let runs = async || database.is_running("AS endless").await.then_some(());
    tokio::select! {
        reply = analyst.query("SELECT count(*) AS endless FROM (SELECT generate_series(1, 1e12)) n") => panic!("{reply:?}"),
        () = eventually("it runs", runs) => {}
    }
    assert_eq!(analyst.query("SELECT 1").await.rows(), json!([["1"]]));

    let engine = app.past_the_guard("shop", "analyst");
    engine.run("SELECT pg_advisory_lock(7)").await.unwrap();
    let locks =
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    assert_eq!(analyst.query(locks).await.rows(), json!([["0"]]));
}
