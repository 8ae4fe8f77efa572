//! The database holds alone: these statements are handed to the engine past the guard.

use dq_api::ErrorCode;
use dq_proxy::past_the_guard::Unguarded;

use super::{ENDLESS, source};
use crate::support::app::Setup;
use crate::support::mysql::Server;

const OBJECTS: &str = "
    CREATE TABLE notes (n int) ENGINE InnoDB; INSERT INTO notes VALUES (1);
    CREATE TABLE flat (n int) ENGINE MyISAM; INSERT INTO flat VALUES (1);
    CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM flat; RETURN 1; END;
    CREATE FUNCTION litter() RETURNS int DETERMINISTIC NO SQL BEGIN
        SET @left = 1, SESSION time_zone = '+09:00';
        RETURN GET_LOCK(DATABASE(), 0) + LAST_INSERT_ID(7);
    END;
    CREATE PROCEDURE escape() BEGIN
        COMMIT; SET SESSION TRANSACTION READ WRITE; DELETE FROM flat;
    END";

/// One connection, as an account that may change everything in a new database, and write files.
async fn writer(server: &Server) -> (Unguarded, String, Setup) {
    let database = server.create_database(OBJECTS).await;
    let grants = [&format!("ALL ON {database}.*"), "FILE ON *.*", "SELECT ON shop.*"];
    let setup = source(server, &database, &grants).await;
    let setup = setup.config("limits = { pool_size = 1, timeout = '5s' }");
    (setup.past_the_guard("shop", "analyst"), database, setup)
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn nothing_is_written_even_by_an_account_that_may_write() {
    let server = Server::shared();
    let (engine, database, _setup) = writer(&server).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out");
    for sql in [
        "DELETE FROM flat",
        "DELETE FROM flat RETURNING n",
        "TRUNCATE notes",
        "SELECT wipe()",
        "CALL escape()",
        "SELECT * FROM notes FOR UPDATE",
        "SET SESSION TRANSACTION READ WRITE",
        "SET STATEMENT tx_read_only = 0 FOR SELECT wipe()",
        "BEGIN NOT ATOMIC COMMIT; SET SESSION TRANSACTION READ WRITE; DELETE FROM flat; END",
        "USE shop",
        "SET PASSWORD = ''",
        &format!("SELECT 1 INTO OUTFILE '{}'", file.display()),
    ] {
        let code = engine.run(sql).await.expect_err(sql).code;
        // MySQL lacks some of these forms.
        assert!(matches!(code, ErrorCode::NotReadOnly | ErrorCode::SyntaxError), "{sql}: {code}");
    }
    assert_eq!(
        server.value(&format!("SELECT count(*) FROM {database}.notes, {database}.flat")).await,
        "1"
    );
    assert!(!file.exists());
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn no_variable_lock_or_setting_reaches_the_next_caller() {
    let (engine, _, _setup) = writer(&Server::shared()).await;
    let state = "SELECT @left, @@time_zone, IS_USED_LOCK(DATABASE()), LAST_INSERT_ID()";
    let fresh = engine.run(state).await.unwrap();
    let mut sessions = Vec::new();
    for sql in
        ["SELECT litter()", "SELECT @left := 2", "SELECT litter(), (SELECT 1 UNION SELECT 2)"]
    {
        let _either_way = engine.run(sql).await;
        assert_eq!(engine.run(state).await.unwrap(), fresh, "after {sql}");
        sessions.push(engine.run("SELECT CONNECTION_ID()").await.unwrap());
    }
    assert_eq!(sessions[0], sessions[1], "the session was reset, not replaced");
    assert_eq!(engine.run("SELECT litter(), @left").await.unwrap()[0][0].as_deref(), Some("8"));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn the_server_itself_ends_a_query_at_the_time_limit() {
    let (engine, _, _setup) = writer(&Server::shared().with_shop().await).await;
    let error = engine.run(ENDLESS).await.unwrap_err();
    assert!(error.code == ErrorCode::Timeout && error.sqlstate.is_some(), "{error:?}");
}
