//! Tests of the guard that need no server. `tests/postgres` compares it with a real one.

use dq_api::ErrorCode::{NotReadOnly, SyntaxError, TooLarge};
use dq_api::limits::MAX_SQL_BYTES;

use super::*;

async fn vet(sql: &str) -> Result<ReadQuery, Refusal> {
    let mut functions = Functions::default();
    let long = "f".repeat(63);
    for (schema, name, arguments) in [
        ("pg_catalog", "pg_sleep", 1),
        ("pg_catalog", "set_config", 3),
        ("pg_catalog", "random", 0),
        ("public", "random", 2),
        ("public", "json_value", 2),
        ("public", "allowed", 1),
        ("public", "twin", 1),
        ("other", "twin", 1),
        ("stable", "area", 1),
        ("public", "area", 2),
        ("other", "area", 1),
        ("closed", "area", 1),
        ("public", "locf", 1),
        ("public", "é😀", 1),
        ("public", &long, 1),
    ] {
        let function = Function {
            schema,
            name,
            is_volatile: schema != "stable",
            is_compiled: schema == "pg_catalog",
            extension: None,
            is_usable: schema != "closed",
            is_on_path: ["pg_catalog", "public", "stable"].contains(&schema),
            argument_counts: arguments..=arguments,
        };
        functions.add(&function, &["allowed".into(), "public.twin".into()]);
    }
    parse(sql).await?.check_calls(sql, &functions)
}

#[tokio::test]
async fn a_refusal_has_its_code_and_points_at_its_cause() {
    for (marked, code, words) in [
        ("^", SyntaxError, "no statement"),
        ("^SELEC 1", SyntaxError, "near \"SELEC\": expected SELECT"),
        ("SELECT 'é', (1^", SyntaxError, "end of input"),
        ("SELECT a b ^c FROM t", SyntaxError, "missing comma"),
        ("SELECT 1 FROM t x ^SELECT 2", SyntaxError, "near \"SELECT\""),
        ("SELECT ^'open", SyntaxError, "string"),
        ("SELECT 1 WHERE a = ^:name", SyntaxError, "near \":\""),
        ("SELECT ^U&\"\\00\"(1)", SyntaxError, "escape"),
        ("^show tables", NotReadOnly, "SHOW"),
        ("^EXPLAIN SELECT 1", NotReadOnly, "EXPLAIN"),
        ("^DELETE FROM t LIMIT 1", NotReadOnly, "DELETE"),
        ("WITH a AS (SELECT 1) ^DELETE FROM t", NotReadOnly, "DELETE"),
        ("WITH a AS (^UPDATE t SET x = 1) SELECT 1", NotReadOnly, "UPDATE"),
        ("WITH delete AS (^DELETE FROM t) SELECT 1", NotReadOnly, "DELETE"),
        ("WITH update(n) AS (SELECT 1) ^UPDATE t SET x = 1", NotReadOnly, "UPDATE"),
        ("SELECT 1; ^SELECT 2", NotReadOnly, "more than one"),
        ("SELECT 1 ^INTO t", NotReadOnly, "creates a table"),
        ("TABLE t ^FOR SHARE", NotReadOnly, "lock"),
        ("SELECT ^treat(0 AS pg_sleep)", NotReadOnly, "TREAT"),
        ("SELECT * FROM ^treat(0 AS pg_sleep)", NotReadOnly, "TREAT"),
        ("SELECT E'a'\n'b'\n^'\\' , ', pg_sleep(0) --'", NotReadOnly, "continued"),
        ("SELECT t.^pg_sleep FROM t", NotReadOnly, "can call"),
        ("SELECT ^U&\"pg!005fsleep\" UESCAPE '!' (0)", NotReadOnly, "pg_sleep()"),
        ("SELECT ^U&\"\\+0000E9\\D83D\\DE00\"(0)", NotReadOnly, "é😀()"),
        ("SELECT ^É😀(0)", NotReadOnly, "volatile"),
        (&format!("SELECT ^{}(1)", "F".repeat(70)), NotReadOnly, "volatile"),
        ("SELECT ^random(1, 2)", NotReadOnly, "random()"),
        ("SELECT ^json_value(a, '$')", NotReadOnly, "json_value()"),
        ("SELECT other.^twin(1)", NotReadOnly, "twin()"),
        ("SELECT ^area(ARRAY[1, 2], (3, 4))", NotReadOnly, "area()"),
        ("SELECT db.OTHER.^area(1)", NotReadOnly, "area()"),
        ("SELECT U&\"oth!0065r\" UESCAPE '!'.^area(1)", NotReadOnly, "area()"),
        ("SELECT closed.^area(1)", NotReadOnly, "area()"),
        ("SELECT ^locf(1)", NotReadOnly, "locf()"),
        ("WITH a AS (SELECT 1)^", SyntaxError, "end of input"),
        ("WITH a AS (SELECT 1)^;", SyntaxError, "near \";\""),
        ("WITH a AS (SELECT 1)^; TABLE a", SyntaxError, "expected SELECT, or a comma"),
        ("WITH a AS (SELECT 1) ^SELEC 1", SyntaxError, "near \"SELEC\""),
    ] {
        let sql = marked.replace('^', "");
        let error = vet(&sql).await.expect_err(marked).error;
        let position = marked.chars().position(|it| it == '^').map(|at| at as u32 + 1);
        assert_eq!((error.code, error.position), (code, position), "{marked}: {error}");
        assert!(error.message.contains(words), "{marked}: {error}");
        assert!(code == SyntaxError || error.hint.is_some(), "{marked}");
    }
}

#[tokio::test]
async fn a_name_that_cannot_be_a_call_is_no_cause() {
    for sql in [
        "SELECT random(), allowed(1), t.set_config, pg_sleep, \"PG_SLEEP\"(1) FROM t",
        "SELECT 1 AS pg_sleep, 1::pg_sleep(1) FROM s.pg_sleep AS pg_sleep (a)",
        "SELECT area(ARRAY[1, 2]), stable.area((1, 2)), t.area, twin(1), public.twin(1) FROM t",
        "SELECT E'a\\n'\n'b'",
        "SELECT 'a' IS NOT NFKC NORMALIZED",
        "WITH pg_stat_activity AS (SELECT 1) TABLE pg_stat_activity",
    ] {
        vet(sql).await.expect(sql);
    }
}

#[tokio::test]
async fn every_real_table_is_named_and_no_cte() {
    for (sql, expected) in [
        ("SELECT * FROM ONLY db.S.\"T\" JOIN U&\"\\0061\" ON true, f(), current_date", "a s.T"),
        ("WITH a AS (TABLE t), b AS (TABLE a) TABLE b UNION SELECT * FROM a", "t"),
        ("WITH a AS (TABLE a) TABLE a", "a"),
        ("WITH t AS (SELECT 1) SELECT * FROM (WITH v AS (TABLE t) TABLE v) d", ""),
        ("WITH \"É\" AS (SELECT 1) TABLE É", "É"),
        ("WITH É AS (SELECT 1) TABLE É", ""),
        ("WITH a AS (TABLE b), b AS (SELECT 1) TABLE a", "b"),
        ("WITH RECURSIVE a AS (TABLE b), b AS (TABLE a) TABLE a", ""),
        ("WITH a AS (SELECT 1) SELECT * FROM a, s.a", "s.a"),
        ("(WITH a AS (SELECT 1) TABLE a) UNION TABLE a", "a"),
        ("SELECT * FROM (WITH a AS (SELECT 1) TABLE a) x, a", "a"),
        ("WITH a AS (WITH b AS (SELECT 1) TABLE b) SELECT * FROM a, b", "b"),
        ("WITH a AS (SELECT 1) SELECT (WITH a AS (TABLE a) TABLE a) FROM a", ""),
        ("WITH \"A\" AS (SELECT 1) TABLE A", "a"),
        ("WITH t AS (SELECT 1), c AS (SELECT 1) DELETE FROM t USING c, u", "t u"),
        ("WITH a AS (SELECT 1) TABLE a; TABLE a", "a"),
        ("INSERT INTO s.t SELECT * FROM u", "u s.t"),
        ("TRUNCATE a, b; DROP VIEW v", "a b v"),
        ("SELECT pg_sleep(1) FROM t", "t"),
        ("SELECT a b c FROM t", "t"),
    ] {
        let tables = vet(sql).await.map_or_else(|it| it.tables, |it| it.tables);
        let tables: Vec<_> = tables.iter().map(TableName::to_string).collect();
        assert_eq!(tables.join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn generated_sql_is_accepted() {
    for sql in [
        format!("SELECT 1{}", " + 1".repeat(30_000)),
        format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(5_000)),
        format!("SELECT 1 IN (0{})", ", 12345".repeat(30_000)),
        format!("VALUES (0, 'a'){}", ", (1, 'b')".repeat(25_000)),
        format!("SELECT {}1{}", "abs(".repeat(900), ")".repeat(900)),
    ] {
        assert!(vet(&sql).await.is_ok(), "{}", &sql[..40]);
    }
}

/// Each piece of SQL is repeated up to the limit for parsing inline, up to the limit for parsing at
/// all, and beyond it.
#[tokio::test]
async fn no_repetition_overflows_a_stack() {
    let units = "(|(-)|- |-|NOT |CASE |CASE WHEN |[|ARRAY[|a[|f(|f(,)|(SELECT |a.|a JOIN |1 BETWEEN \
                 |::int[]|(WITH a AS |WITH a AS ()|) UNION (|CAST()|json_table()|EXPLAIN |;";
    for unit in units.split('|') {
        for start in ["SELECT ", "SELECT * FROM "] {
            let sql = |count: usize| format!("{start}{}", unit.repeat(count));
            let counts: Vec<usize> = (0..(MAX_SQL_BYTES - start.len()) / unit.len()).collect();
            let max_count = |fits: fn(Result<ParseMode, Error>) -> bool| {
                counts.partition_point(|count| fits(bounds::measure(&sql(*count)))) - 1
            };
            for count in [
                max_count(|it| matches!(it, Ok(ParseMode::Inline))),
                max_count(|it| it.is_ok()),
                counts.len(),
            ] {
                let code = vet(&sql(count)).await.err().map(|refusal| refusal.error.code);
                assert!(matches!(code, None | Some(SyntaxError | NotReadOnly | TooLarge)));
            }
        }
    }
}
