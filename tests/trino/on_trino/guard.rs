use std::collections::HashSet;

use dq_api::ErrorCode;
use serde_json::json;

use super::explorer;
use crate::support::trino::Server;

#[tokio::test]
#[ignore = "needs Trino"]
async fn analytical_sql_runs() {
    explorer("tpch/tiny")
        .await
        .analyst()
        .assert_runs(include_str!("../../cases/syntax.trino.sql"))
        .await;
}

/// What opens or closes a quote or a comment, in Trino or in some other lexer.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "--", "--", "/*", "/*", "*/", "*/", "/*/", "\n", "\r", "\u{b}", "\u{85}", "\u{2028}", " || '", "'",
    "''", "\\", "\\'", " || U&'", " || to_hex(X'", "')", "\"", "`", "#", "$$", " ", "{-", "-}",
];

#[tokio::test]
#[ignore = "needs Trino"]
async fn no_refused_table_hides_among_quotes_and_comments() {
    const ACCEPTED: usize = 100;
    const REFUSED: usize = 25;
    let server = Server::shared();
    let guard = server.setup("", "explorer").past_the_guard("shop", "analyst");
    let mut random = fastrand::Rng::with_seed(7);
    let (mut seen, mut hidden, mut exposed) = (HashSet::new(), 0, 0);
    let (mut accepted, mut refused) = (0, 0);
    while accepted < ACCEPTED || refused < REFUSED {
        let [before, after] = [2..6, 0..3].map(|counts| {
            (0..random.usize(counts))
                .map(|_| *random.choice(FRAGMENTS).unwrap())
                .collect::<String>()
        });
        let sql = format!(
            "SELECT 0 WHERE 'a' <> 'b'{before} UNION ALL SELECT 42 FROM system.runtime.nodes {after}"
        );
        if !seen.insert(sql.clone()) {
            continue;
        }
        let reads_it =
            async || Some(server.run_as("explorer", &sql).await.ok()?.contains(&json!([42])));
        match guard.vet(&sql).await.map_err(|error| error.code) {
            Ok(()) if accepted < ACCEPTED => {
                let outcome = reads_it().await;
                assert_ne!(outcome, Some(true), "{sql:?}");
                (accepted, hidden) = (accepted + 1, hidden + usize::from(outcome.is_some()));
            }
            Err(ErrorCode::NotReadOnly) if refused < REFUSED => {
                let outcome = reads_it().await;
                assert_ne!(outcome, Some(false), "{sql:?}");
                (refused, exposed) = (refused + 1, exposed + usize::from(outcome.is_some()));
            }
            _ => {}
        }
    }
    // Syntax errors alone would prove nothing.
    assert!(hidden > ACCEPTED / 2 && exposed > 3, "{hidden} ran without it, and {exposed} with it");
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn past_the_guard_a_writer_changes_nothing() {
    let server = Server::shared();
    let schema = server.create_schema("CREATE TABLE $schema.t AS SELECT 1 AS n").await;
    let setup = server.setup(&format!("lake/{schema}"), "writer");
    let engine = setup.past_the_guard("shop", "analyst");
    for sql in [
        "EXPLAIN ANALYZE INSERT INTO t VALUES 2",
        "EXECUTE IMMEDIATE 'DELETE FROM t'",
        "MERGE INTO t USING (VALUES 1) ON true WHEN MATCHED THEN DELETE",
        "ALTER TABLE t EXECUTE optimize",
        "COMMENT ON TABLE t IS 'changed'",
        "CREATE VIEW v AS SELECT 1 AS n",
        "CREATE SCHEMA lake.never",
    ] {
        let error = engine.run(sql).await.expect_err(sql);
        assert_eq!(error.code, ErrorCode::NotReadOnly, "{sql}: {error}");
    }
    engine.run(&format!("CALL lake.system.unregister_table('{schema}', 't')")).await.unwrap_err();
    // Neither of these reaches the next statement.
    engine.run("COMMIT").await.unwrap();
    engine.run("START TRANSACTION READ WRITE").await.unwrap_err();
    assert_eq!(engine.run("DELETE FROM t").await.unwrap_err().code, ErrorCode::NotReadOnly);
    assert_eq!(server.execute(&format!("TABLE lake.{schema}.t")).await, [json!([1])]);
    server.run_as("writer", &format!("DROP TABLE lake.{schema}.t")).await.unwrap();
}
