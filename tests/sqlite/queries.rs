//! SQLite's own syntax, values and limits.

use serde_json::json;

use crate::support::app::Setup;

#[tokio::test]
async fn valid_queries_of_every_form_run() {
    let app = Setup::new().sqlite_shop().start().await;
    app.analyst().assert_runs(include_str!("../cases/syntax.sqlite.sql")).await;
}

#[tokio::test]
async fn values_are_exact_and_a_parameter_is_a_number_where_one_is_meant() {
    let app = Setup::new().sqlite_shop().start().await;
    let values = "SELECT 9007199254740993, 0.1 + 0.2, 1.0, 1e100, x'00ff', CAST(x'ff' AS TEXT), char(0, 233)";
    let printed =
        ["9007199254740993", "0.30000000000000004", "1.0", "1.0e+100", "X'00FF'", "X'FF'", "\0é"];
    assert_eq!(app.analyst().query(values).await.rows(), json!([printed]));

    for (sql, param, answer) in [
        ("SELECT customer_id FROM orders GROUP BY 1 HAVING sum(total) > ?", "200.50", "2"),
        ("SELECT count(*) FROM orders WHERE strftime('%Y', placed_at) = ?", "2024", "5"),
        ("SELECT count(*) FROM orders WHERE details ->> '$.items[0].qty' = ?", "9", "1"),
        ("SELECT id FROM orders ORDER BY id LIMIT ?", "1", "1"),
        ("SELECT ?1 || ?1", "007", "007007"),
    ] {
        let reply = app.analyst().post("/v1/query", json!({ "sql": sql, "params": [param] })).await;
        assert_eq!(reply.rows(), json!([[answer]]), "{sql}");
    }
    app.analyst().query("SELECT \"nme\" FROM customers").await.error("query_error");
}

#[tokio::test]
async fn the_mathematical_functions_answer_as_in_the_sqlite3_program() {
    let app = Setup::new().sqlite_shop().start().await;
    let sql = "SELECT ceil(1.2), floor(-1.2), floor(7), ceil(' 3 '), trunc('-2.5'),
        sqrt(16), sqrt(-1), sqrt('4x'), pow(2, 10), mod(7.5, 2), mod(1, 0),
        ln(0), log(100), log(2, 8), log(1, 8), degrees(pi()), exp(NULL)";
    let row = app.analyst().query(sql).await.rows()[0].take();
    let cells: Vec<_> =
        row.as_array().unwrap().iter().map(|it| it.as_str().unwrap_or("")).collect();
    assert_eq!(cells.join("|"), "2.0|-2.0|7|3|-2.0|4.0|||1024.0|1.5|||2.0|3.0||180.0|");
}

#[tokio::test]
async fn a_query_that_needs_too_much_memory_fails_alone() {
    let app = Setup::new().sqlite_shop().start().await;
    let many = ["zeroblob(60000000 + id) || ''"; 6].join(", ");
    for (sql, cause) in [
        (format!("SELECT length(max({many})) FROM orders"), "over 256 MiB of memory"),
        ("SELECT zeroblob(17000000)".into(), "limit of 16 MiB"),
        ("SELECT zeroblob(200000000)".into(), "limit of 16 MiB"),
    ] {
        let error = app.analyst().query(&sql).await.error("too_large");
        assert!(error.message.contains(cause), "{sql}: {error}");
    }
    let large = "SELECT printf('%.*c', 1000000, id) FROM orders";
    let rows: Vec<_> = (1..=5).map(|id| [id.to_string().repeat(1_000_000)]).collect();
    assert!(app.analyst().query(large).await.rows() == json!(rows));
}

#[tokio::test]
async fn a_slow_query_has_the_types_of_a_fast_one() {
    let app = Setup::new().sqlite_shop().start().await;
    for steps in [1, 700_000] {
        let sql = format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {steps})
             SELECT NULL AS a, 1 AS b UNION ALL SELECT min(i), 'x' FROM n"
        );
        let printed = app.analyst().dq(&["query", "--format", "json", &sql]).await.ok();
        let rows: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(rows, json!([{ "a": null, "b": "1" }, { "a": 1, "b": "x" }]));
    }
}

#[tokio::test]
async fn a_table_is_logged_where_sqlite_reads_it_in_place_of_a_cte() {
    let app = Setup::new().sqlite_shop().start().await;
    let limit = "LIMIT (SELECT count(*) - 1 FROM Customers)";
    let cases = [
        (format!("VALUES (1), (2), (3) UNION SELECT 4 ORDER BY 1 COLLATE NOCASE {limit}"), 3),
        (format!("VALUES (1), (2), (3) UNION SELECT 4 ORDER BY 1 {limit}"), 0),
        ("SELECT * FROM (WITH v AS (SELECT * FROM customers) SELECT * FROM v) d".into(), 1),
    ];
    for (query, rows) in &cases {
        let reply = app.analyst().query(&format!("WITH customers AS (SELECT 1) {query}")).await;
        assert_eq!(reply.rows().as_array().unwrap().len(), *rows, "{query}");
    }
    let log = app.auditor().finished(3).await;
    let tables = log.iter().map(|query| query.get("tables").cloned().unwrap_or(json!([])));
    assert_eq!(json!(tables.collect::<Vec<_>>()), json!([["Customers"], [], []]));
}
