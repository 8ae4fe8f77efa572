use dq_api::ErrorCode::{self, NotReadOnly, SyntaxError, TooLarge};
use dq_api::limits::MAX_SQL_BYTES;

use super::*;

async fn verdict(sql: &str) -> Result<ReadQuery, Refusal> {
    crate::sql::parse_on_thread(sql, vet).await
}

async fn tables(sql: &str) -> String {
    let tables = verdict(sql).await.map_or_else(|refusal| refusal.tables, |query| query.tables);
    tables.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

async fn refusal(sql: &str) -> (ErrorCode, u32) {
    let error = verdict(sql).await.expect_err(sql).error;
    (error.code, error.position.unwrap())
}

#[tokio::test]
async fn a_refusal_has_its_code_and_position() {
    for (sql, code, position) in [
        ("", SyntaxError, 1),
        (" ; -- nothing", SyntaxError, 1),
        ("SELEC 1", SyntaxError, 1),
        ("\\dt", SyntaxError, 1),
        ("SELECT 'é' FROM", SyntaxError, 16),
        ("SELECT 'é', 'open", SyntaxError, 13),
        ("SELECT 1::text", SyntaxError, 9),
        ("SELECT $a('), load_extension(1) --')", SyntaxError, 8),
        ("SELECT id FROM t WHERE a ILIKE 'b'", SyntaxError, 26),
        ("\n pragma x", NotReadOnly, 3),
        ("SHOW TABLES", NotReadOnly, 1),
        ("describe t", NotReadOnly, 1),
        ("EXPLAIN SELECT 1", NotReadOnly, 1),
        ("WITH a(n) AS (SELECT 1) UPDATE OR FAIL t SET n = 1", NotReadOnly, 25),
        ("WITH a AS (DELETE FROM t RETURNING *) SELECT 1", NotReadOnly, 11),
        ("SELECT 1; SELECT 2", NotReadOnly, 11),
        ("SELECT 1 INTO t", NotReadOnly, 10),
        ("SELECT * FROM t FOR UPDATE", NotReadOnly, 17),
        ("SELECT [Load_Extension] /**/ ('x')", NotReadOnly, 8),
        ("SELECT 1 IN main.PRAGMA_optimize", NotReadOnly, 13),
    ] {
        assert_eq!(refusal(sql).await, (code, position), "{sql}");
    }
}

#[tokio::test]
async fn tables_are_reported_without_ctes() {
    for (sql, expected) in [
        ("SELECT (SELECT 1 FROM a) FROM 'b' JOIN [c d] WHERE 1 IN e", "a b c d e"),
        ("WITH a AS (SELECT * FROM B), b AS (SELECT * FROM c) SELECT * FROM A", "c"),
        ("WITH a AS (SELECT 1) SELECT * FROM a, main.a", "main.a"),
        ("SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a), a", "a"),
        (
            "SELECT * FROM (a, (b, c)) ORDER BY (SELECT 1 FROM d) LIMIT (SELECT 1 FROM e)",
            "a b c d e",
        ),
        ("SELECT * FROM a, json_each((SELECT j FROM b))", "a b"),
        ("SELECT * FROM json_tree", "json_tree"),
        (
            "SELECT sum(1) FILTER (WHERE 1 IN a) OVER (ORDER BY 1 IN 'b'), CAST(1 IN c AS INT)",
            "a b c",
        ),
    ] {
        assert!(verdict(sql).await.is_ok(), "{sql}");
        assert_eq!(tables(sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_refused_statement_still_names_its_tables() {
    for (sql, expected) in [
        ("DELETE FROM a WHERE x IS DISTINCT FROM y AND z IN (SELECT z FROM b, c)", "a b c"),
        (
            "WITH a AS (SELECT * FROM b), c AS (SELECT 1) DELETE FROM a WHERE 1 IN (SELECT * FROM c)",
            "a b",
        ),
        ("INSERT OR REPLACE INTO main.a (x, y) VALUES (1, 2), (3, 4)", "main.a"),
        ("UPDATE OR IGNORE \"a\" SET x = 1, y = replace(y, 'a', 'b') FROM b", "a b"),
        ("SELECT 1; DROP TABLE IF EXISTS a", "a"),
        ("ALTER TABLE a ADD COLUMN b", "a"),
        ("CREATE INDEX i ON a (b)", "a"),
        ("SELECT load_extension(x) FROM a", "a"),
        ("SELECT x,, FROM a JOIN b ON 1 ORDER BY x DESC, y", "a b"),
    ] {
        assert!(verdict(sql).await.is_err(), "{sql}");
        assert_eq!(tables(sql).await, expected, "{sql}");
    }
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("SELECT {}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[tokio::test]
async fn generated_sql_is_accepted() {
    for sql in [
        nested("(", "1", " + 1)", 500),
        nested("* FROM (SELECT ", "1", ")", 200),
        nested("CASE WHEN a THEN 1 ELSE ", "1", " END", 200),
        nested("", "CASE", " WHEN a = 1 AND b THEN 2", 2_000) + " END",
        nested("", "1 IN (0", ",1", MAX_SQL_BYTES / 2 - 10) + ")",
        nested("", "1 IN (''", ",'a'", 60_000) + ")",
    ] {
        assert!(verdict(&sql).await.is_ok(), "{:.60}", sql);
    }
}

#[tokio::test]
async fn sql_that_is_too_deep_or_backtracks_is_refused() {
    for sql in [
        nested("(", "1", ")", 100_000),
        nested("", "1", "+1", 100_000),
        nested("", "1", " NOTNULL", 30_000),
        nested("", "1", " UNION SELECT 1,1", 15_000),
        nested("NOT ", "1", "", 60_000),
        nested("", "* FROM t", ",t", 100_000),
        nested("", "1", ",(SELECT 1)", 10_000),
        format!("SELECT * FROM {}", vec![nested("(", "t", ")", 500).split_off(7); 250].join(",")),
    ] {
        assert_eq!(refusal(&sql).await.0, TooLarge, "{:.60}", sql);
    }
    for open in
        ["CAST(", "NOT (", "CASE (", "a IN ((SELECT ", "* FROM ((SELECT ", "EXISTS (SELECT "]
    {
        let (code, _) = refusal(&nested(open, "1 1 1", "", 250)).await;
        assert!(matches!(code, TooLarge | SyntaxError), "{open}");
    }
}
