//! The file behind a source: what it may be, and what happens when it changes.

use std::fs;

use serde_json::json;

use crate::support::app::Setup;

fn with_source(setup: Setup, name: &str, role: &str) -> Setup {
    let setup = setup.source(name, &format!("sqlite:{name}.db"));
    setup.config(&format!("[sources.{name}.roles.reader]\n{role}"))
}

#[tokio::test]
async fn the_store_is_no_source_under_any_name() {
    let app = with_source(Setup::new(), "other", "tables = ['*']").start().await;
    let (store, other) = (app.path("dq.db"), app.path("other.db"));
    let assert_refused = async || {
        let reply = app.agent("other", "reader").query("SELECT name FROM sqlite_master").await;
        reply.error("unavailable");
        let check = app.proxy(&["check"]).await;
        let told = ["a store of dq", "dq's own store"].map(|it| check.to_string().contains(it));
        assert!(check.status == 1 && told.contains(&true), "{check}");
    };
    let backup = format!("VACUUM INTO '{}'", other.display());
    rusqlite::Connection::open(&store).unwrap().execute_batch(&backup).unwrap();
    assert_refused().await;
    fs::remove_file(&other).unwrap();
    std::os::unix::fs::symlink(&store, &other).unwrap();
    assert_refused().await;
}

#[tokio::test]
async fn a_source_that_cannot_be_served_is_unavailable_and_check_says_why() {
    let cases = [
        ("missing", "tables = ['*']", "No such file"),
        ("text", "tables = ['*']", "not a database"),
        ("typo", "tables = ['*']\nhidden_columns = ['t.emial']", "`t.emial` names no column"),
    ];
    let setup = Setup::new().sqlite_file("typo.db", "CREATE TABLE t (email)");
    setup.write("text.db", "id,name\n1,Ada\n");
    let app = cases.iter().fold(setup, |setup, case| with_source(setup, case.0, case.1));
    let app = app.start().await;
    let check = app.proxy(&["check"]).await;
    for (source, _, cause) in cases {
        let reply = app.agent(source, "reader").query("SELECT * FROM t").await;
        assert!(!reply.error("unavailable").message.contains(".db"));
        let fault = check.stdout.lines().find(|line| line.contains(&format!("sources.{source}.")));
        assert!(fault.is_some_and(|it| it.starts_with("FAULT") && it.contains(cause)), "{check}");
    }
    assert!(!app.path("missing.db").exists());
}

#[tokio::test]
async fn a_live_writers_commits_are_seen_and_a_replaced_file_needs_no_restart() {
    let setup = with_source(Setup::new(), "live", "tables = ['t']");
    let writer = rusqlite::Connection::open(setup.path("live.db")).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS n").unwrap();
    let app = setup.sqlite_file("next.db", "CREATE TABLE t AS SELECT 3 AS n").start().await;
    let read = async || app.agent("live", "reader").query("SELECT n FROM t").await.rows();
    writer.execute_batch("BEGIN; UPDATE t SET n = 2").unwrap();
    assert_eq!(read().await, json!([["1"]]));
    writer.execute_batch("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    assert_eq!(read().await, json!([["2"]]));
    drop(writer);
    fs::rename(app.path("next.db"), app.path("live.db")).unwrap();
    assert_eq!(read().await, json!([["3"]]));
}

#[tokio::test]
async fn odd_bytes_and_names_in_the_schema_break_no_other_table() {
    let untidy = "
        CREATE TABLE t (n INTEGER /* caf? */);
        CREATE TABLE latin (id, \"caf?\");
        CREATE TABLE pragma_table_list (secret);
        CREATE VIEW broken AS SELECT * FROM gone;
        INSERT INTO t VALUES (1);
        CREATE TABLE json_tree AS SELECT 'secret' AS key;
        PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, '?', CAST(x'e9' AS TEXT))";
    let setup = Setup::new().sqlite_file("old.db", untidy);
    let app = with_source(setup, "old", "tables = ['t', 'latin', 'broken']").start().await;
    let agent = app.agent("old", "reader");
    let listing = agent.dq(&["schema"]).await.ok();
    assert!(listing.contains("latin") && listing.contains("n int"), "{listing}");
    assert_eq!(agent.query("SELECT n FROM t").await.rows(), json!([["1"]]));
    agent.query("SELECT id FROM latin").await.ok();
    let error = agent.query("SELECT * FROM latin").await.error("query_error");
    assert!(error.message.contains("not UTF-8"), "{error}");
    agent.query("SELECT key FROM json_tree").await.error("permission_denied");
}
