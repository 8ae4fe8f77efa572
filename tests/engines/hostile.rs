//! SQL that a program wrote, in good faith or in bad.

use dq_api::limits::MAX_SQL_BYTES;
use serde_json::json;

use super::{Fixture, Shop};

/// What opens a level, and what closes it. Each guard's own tests have many more.
const NESTINGS: &[(&str, &str)] = &[
    ("(", ")"),
    ("* FROM (SELECT ", ") t"),
    ("CASE WHEN ", " THEN 1 END"),
    ("1 + ", ""),
    ("NOT ", ""),
];

pub async fn generated_sql_runs_and_hostile_sql_crashes_nothing<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    for (open, close) in NESTINGS {
        let depth = (MAX_SQL_BYTES - "SELECT 1".len()) / (open.len() + close.len());
        let sql = format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
        // The guard may let one through, which the database then gives up on.
        let reply = shop.analyst.post("/v1/query", json!({ "sql": sql, "timeout_ms": 500 })).await;
        let answers = ["too_large", "syntax_error", "query_error", "timeout"];
        assert!(answers.contains(&&*reply.code()), "{open}: {:.300}", reply.text);
    }
    shop.analyst.query(&format!("SELECT 1{}", " ".repeat(MAX_SQL_BYTES))).await.error("too_large");
    shop.analyst.query("SELECT 1\0; DELETE FROM orders").await.error("syntax_error");

    let series = |last: u32, part: &str, joint: &str| {
        (1..=last).map(|n| format!("{part}{n}")).collect::<Vec<_>>().join(joint)
    };
    let orders = format!("SELECT count(*) FROM {} WHERE", F::ORDERS);
    for (sql, answer) in [
        (format!("SELECT {}", series(500, "", " + ")), "125250"),
        (format!("{orders} {}", series(500, "id = ", " OR ")), "5"),
        (format!("{orders} id IN ({})", series(10_000, "", ", ")), "5"),
        (format!("SELECT count(*) FROM ({}) t", series(501, "SELECT ", " UNION ALL ")), "501"),
        (format!("SELECT CASE 500 {} END", series(500, "WHEN 500 THEN ", " ")), "1"),
    ] {
        assert_eq!(shop.analyst.query(&sql).await.rows(), json!([[answer]]), "{sql:.60}");
    }
}
