use dq_api::ErrorCode::{self, NotReadOnly, QueryError, SyntaxError, TooLarge};
use dq_api::limits::MAX_SQL_BYTES;

use super::*;

async fn vet(sql: &str) -> Result<ReadQuery, Refusal> {
    let functions = Functions {
        database: Some("shop".into()),
        allowed: ["with_tax", "util.slug", "sleep"].map(TableName::from).into(),
        stored: ["with_tax", "touch", "médian"].map(String::from).into(),
    };
    crate::sql::parse_on_thread(sql, move |sql| {
        parse(sql, Some("shop"))?.check_calls(sql, &functions)
    })
    .await
}

async fn refusal(sql: &str) -> (ErrorCode, u32) {
    let error = vet(sql).await.expect_err(sql).error;
    (error.code, error.position.unwrap())
}

#[tokio::test]
async fn a_refusal_has_its_code_and_position() {
    for (sql, code, position) in [
        ("# nothing", SyntaxError, 1),
        ("SELECT 'open\\'", SyntaxError, 8),
        ("SELECT 1 /* open", SyntaxError, 10),
        ("SELECT a, sum(b) FROM t GROUP\u{A0}BY\u{A0}a", SyntaxError, 30),
        ("WITH a AS (SELECT 1)", SyntaxError, 21),
        ("SELECT 1::text", SyntaxError, 9),
        ("SELECT sleep 1.e(1)", SyntaxError, 14),
        ("SELECT 1 MINUS SELECT * FROM t", SyntaxError, 16),
        ("SELECT 1e1INTO @a", NotReadOnly, 11),
        ("SELECT 1.INTO @a", NotReadOnly, 10),
        ("SELECT a FROM t WHERE a=.5FOR/**/SHARE", NotReadOnly, 27),
        ("SELECT @`a`:=1", NotReadOnly, 12),
        ("SELECT 1.0sleep(1)", NotReadOnly, 11),
        ("SELECT `SLEEP` # (\n (1)", NotReadOnly, 8),
        ("SELECT nextval(s)", NotReadOnly, 8),
        ("SELECT Touch(1)", NotReadOnly, 8),
        ("SELECT tóuch(1)", NotReadOnly, 8),
        ("SELECT median(1)", NotReadOnly, 8),
        ("SELECT hr.with_tax(1)", NotReadOnly, 11),
        ("SELECT hr.shop.with_tax(1)", NotReadOnly, 16),
        ("SELECT hr . abs(1)", NotReadOnly, 13),
        ("SELECT slug(1)", QueryError, 8),
        ("SELECT sys_exec('id')", QueryError, 8),
        ("WITH touch (a) AS (SELECT 1) SELECT touch(a) FROM touch", NotReadOnly, 37),
        ("SELECT * FROM (SELECT 1) t JOIN u ON touch(1)", NotReadOnly, 38),
        ("SELECT * FROM (SELECT 1) t HAVING (touch(1))", NotReadOnly, 36),
        ("SELECT 1 IN (TABLE `INFORMATION_SCHEMA` . processlİst)", NotReadOnly, 20),
        ("SELECT * FROM t, sys.x$session", NotReadOnly, 18),
        ("WITH a AS (SELECT 1) CYCLE b RESTRICT DELETE FROM t", NotReadOnly, 39),
    ] {
        assert_eq!(refusal(sql).await, (code, position), "{sql}");
    }
    assert!(parse("SELECT * FROM processlist", Some("information_schema")).is_err());
}

#[tokio::test]
async fn tables_are_found_wherever_they_stand() {
    for (sql, expected) in [
        ("SELECT util.slug(shop.with_tax(WITH_TAX(t.into))) FROM DUAL", ""),
        ("SELECT * FROM processlist, `a``b` x, 1st, db.select", "1st a`b processlist db.select"),
        ("WITH a AS (SELECT * FROM a, b), b AS (TABLE c) SELECT * FROM a, b, B", "B a b c"),
        ("WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n FROM a) TABLE a", ""),
        ("SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a) x, a", "a"),
        ("WITH a AS (SELECT 1) SELECT * FROM (WITH v AS (TABLE a) TABLE v) d", "a"),
        ("WITH a AS (SELECT 1) (WITH v AS (SELECT 1) TABLE v) UNION TABLE a", "a"),
        ("WITH a AS (WITH v AS (TABLE b) TABLE v) SELECT (TABLE a) FROM a", "b"),
        ("SELECT * FROM (a, (b JOIN c USING (x, y))) LEFT JOIN d ON left(x, 1), e", "a b c d e"),
        ("SELECT * FROM a USE INDEX FOR ORDER BY (i, j) USE KEY FOR JOIN (k), b", "a b"),
        (
            "SELECT * FROM { OJ a LEFT JOIN .b ON window = 1 }, lateral, LATERAL (TABLE c) l",
            "a b c lateral",
        ),
        ("SELECT * FROM a FOR SYSTEM_TIME FROM (SELECT x FROM b) TO now(), c", "a b c"),
        ("SELECT * FROM JSON_TABLE((SELECT j FROM a), '$' COLUMNS (b int(3) PATH '$')) t", "a"),
        ("SELECT extract(day FROM x), nth_value(x, 2) FROM FIRST OVER () FROM first, b", "b first"),
        ("SELECT * FROM ((TABLE a) ORDER BY x, y) t (m, n), (((TABLE b))) AS u (o)", "a b"),
        ("(TABLE a) EXCEPT ALL VALUES ROW((TABLE b)) ORDER BY (TABLE c), d", "a b c"),
        (
            "SELECT ((SELECT 1 FROM a) + 1) FROM b WINDOW w AS (ORDER BY (TABLE c)), v AS ()",
            "a b c",
        ),
    ] {
        let query = vet(sql).await.unwrap_or_else(|refusal| panic!("{sql}: {refusal:?}"));
        let tables: Vec<_> = query.tables.iter().map(ToString::to_string).collect();
        assert_eq!(tables.join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn sql_of_the_greatest_size_gets_a_verdict() {
    let filled = |start: &str, part: &str| {
        start.to_owned() + &part.repeat((MAX_SQL_BYTES - start.len()) / part.len())
    };
    for (start, part, code) in [
        ("SELECT 1", ",abs(1)", None),
        ("SELECT 1", ",(SELECT 1)", Some(TooLarge)),
        ("SELECT * FROM t", ",t", Some(TooLarge)),
        ("SELECT * FROM ", ".", None),
        ("SELECT ", "1e1", None),
        ("SELECT ", ")", Some(TooLarge)),
        ("WITH a AS(TABLE b)", ",a AS(TABLE b)", Some(TooLarge)),
        ("SELECT * FROM ", "{a", Some(TooLarge)),
        ("SELECT * FROM ", "(", Some(TooLarge)),
        ("SELECT 1", "+1", Some(TooLarge)),
    ] {
        let verdict = vet(&filled(start, part)).await;
        assert_eq!(verdict.err().map(|refusal| refusal.error.code), code, "{start}{part}");
    }
}
