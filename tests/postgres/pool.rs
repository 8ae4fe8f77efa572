//! A role never has more statements running than its pool has connections.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::app::Setup;
use crate::support::postgres::{Database, execute};
use crate::support::process::eventually;

/// Like `position` on long text, this ignores a cancel. It ends when the test releases a lock.
const STUBBORN: &str = "CREATE FUNCTION stubborn() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
    LOOP
        BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN 1;
        EXCEPTION WHEN query_canceled THEN END;
    END LOOP;
END $$;
CREATE VIEW stuck AS SELECT stubborn();
GRANT SELECT ON stuck TO analyst";
const WAITING: &str = "SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event = 'advisory'";

#[tokio::test]
async fn a_statement_that_ignores_its_cancel_keeps_its_place_until_it_ends() {
    let database = Database::shop().await;
    database.execute(STUBBORN).await;
    let mut lock = database.connect().await;
    execute(&mut lock, "SELECT pg_advisory_lock(7)").await;
    let app = Setup::new().postgres_shop(&database).config("limits = { pool_size = 2 }");
    let app = app.start().await;
    let run = async |sql: &str, timeout_ms: u32| {
        app.analyst().post("/v1/query", json!({ "sql": sql, "timeout_ms": timeout_ms })).await
    };
    run("SELECT 1", 10_000).await.ok();
    let fill = async || {
        run("TABLE stuck", 300).await.error("timeout");
        (database.value(WAITING).await == "2").then_some(())
    };
    eventually("both connections are stuck", fill).await;
    for _ in 0..3 {
        run("TABLE stuck", 200).await.error("timeout");
    }
    assert_eq!(database.value(WAITING).await, "2");

    // The guard needs a connection to look up a function that it has not seen. Without a deadline,
    // it would wait five seconds for one.
    for timeout_ms in [200, 1_200] {
        let start = Instant::now();
        run("SELECT not_seen_before()", timeout_ms).await.error("busy");
        assert!(start.elapsed() < Duration::from_secs(5));
    }
    execute(&mut lock, "SELECT pg_advisory_unlock(7)").await;
    assert_eq!(run("SELECT abs(-1)", 10_000).await.rows(), json!([["1"]]));
}
