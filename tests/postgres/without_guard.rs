//! The database holds alone: these statements are handed to the engine past the guard.

use dq_api::ErrorCode;
use dq_proxy::past_the_guard::Unguarded;

use crate::support::app::Setup;
use crate::support::postgres::Database;

const STATE: &str = "SELECT (SELECT string_agg(o::text, '' ORDER BY id) FROM shop.orders o),
    (SELECT count(*) FROM shop.customers), (SELECT is_called FROM shop.ticket_seq),
    (SELECT count(*) FROM pg_class WHERE relname = 'made'), (SELECT count(*) FROM pg_largeobject_metadata)";

/// One connection, as a role that may change everything in the shop.
async fn writer(database: &Database) -> (Unguarded, Setup) {
    let setup = Setup::new().source("shop", &database.url());
    let setup = setup.login("shop", "writer", &database.create_writer().await);
    let setup = setup.config("limits = { pool_size = 1 }");
    (setup.past_the_guard("shop", "writer"), setup)
}

#[tokio::test]
async fn a_write_fails_even_for_a_role_that_may_write() {
    let database = Database::shop().await;
    let ((engine, _setup), before) = (writer(&database).await, database.execute(STATE).await);
    for sql in [
        "TRUNCATE shop.orders",
        "SELECT 1 INTO TEMP made",
        "WITH gone AS (DELETE FROM shop.orders RETURNING id) TABLE gone",
        "EXPLAIN ANALYZE DELETE FROM shop.orders",
        "DO $$ BEGIN DELETE FROM shop.orders; END $$",
        "SELECT shop.touch_order(1)",
        "SELECT nextval('shop.ticket_seq')",
        "SELECT * FROM shop.orders FOR UPDATE",
        "COPY shop.orders FROM STDIN",
    ] {
        let error = engine.run(sql).await.expect_err(sql);
        assert_eq!(
            (error.code, error.sqlstate.as_deref()),
            (ErrorCode::NotReadOnly, Some("25006")),
            "{sql}"
        );
    }
    assert_eq!(database.execute(STATE).await, before);
}

#[tokio::test]
async fn no_way_out_of_the_transaction_leaves_a_change() {
    let database = Database::shop().await;
    let ((engine, _setup), before) = (writer(&database).await, database.execute(STATE).await);
    for sql in [
        "COMMIT; DELETE FROM shop.orders",
        "COMMIT",
        "COMMIT AND CHAIN",
        "SET TRANSACTION READ WRITE",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
        "DO $$ BEGIN COMMIT; DELETE FROM shop.orders; END $$",
        "DO $$ BEGIN PERFORM set_config('transaction_read_only', NULL, true); DELETE FROM shop.orders; END $$",
        "SELECT lo_create(0)",
        "COPY shop.orders TO STDOUT",
    ] {
        let _either_way = engine.run(sql).await;
        let next = engine.run("DELETE FROM shop.orders").await.expect_err(sql);
        assert_eq!(next.code, ErrorCode::NotReadOnly, "after {sql}: {next}");
    }
    assert_eq!(database.execute(STATE).await, before);
}

#[tokio::test]
async fn the_role_cannot_become_another() {
    let database = Database::shop().await;
    let (engine, _setup) = writer(&database).await;
    for sql in
        ["SET ROLE hr_reader", "SELECT set_config('role', 'hr_reader', true)", "TABLE hr.salaries"]
    {
        assert_eq!(engine.run(sql).await.expect_err(sql).code, ErrorCode::PermissionDenied);
    }
}

#[tokio::test]
async fn no_session_state_reaches_the_next_caller() {
    let database = Database::shop().await;
    let (engine, _setup) = writer(&database).await;
    let session = "SELECT pg_backend_pid(), current_setting('search_path'), current_setting('TimeZone'),
        (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors WHERE name <> ''),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
        (SELECT count(*) FROM pg_listening_channels())";
    let fresh = engine.run(session).await.unwrap();
    for sql in [
        "SET search_path = shop",
        "SELECT set_config('TimeZone', 'Asia/Tokyo', false)",
        "PREPARE left_behind AS SELECT 1",
        "DECLARE left_behind CURSOR WITH HOLD FOR SELECT 1",
        "SELECT pg_advisory_lock(7)",
        "LISTEN left_behind",
    ] {
        engine.run(sql).await.expect(sql);
        assert_eq!(engine.run(session).await.unwrap(), fresh, "after {sql}");
    }
    // A rollback undoes neither of these, and an error makes the server skip what was sent behind it.
    for change in ["PERFORM pg_advisory_lock(7)", "PREPARE left_behind AS SELECT 1"] {
        let sql = format!("DO $$ BEGIN {change}; RAISE 'failed'; END $$");
        assert_eq!(engine.run(&sql).await.expect_err(&sql).message, "failed");
        assert_eq!(engine.run(session).await.unwrap(), fresh, "after {sql}");
    }
}

#[tokio::test]
async fn the_server_itself_ends_a_query_at_the_time_limit() {
    let database = Database::shop().await;
    let setup = Setup::new().postgres_shop(&database).config("limits = { timeout = '500ms' }");
    let engine = setup.past_the_guard("shop", "analyst");
    let error = engine.run("SELECT pg_sleep(60)").await.unwrap_err();
    assert_eq!((error.code, error.sqlstate.as_deref()), (ErrorCode::Timeout, Some("57014")));
}
