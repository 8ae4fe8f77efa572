//! A mistake gets a hint that works on this engine.

use super::shop;
use crate::support::mysql::Server;

#[rustfmt::skip]
const MISTAKES: &[(&str, &str, &str)] = &[
    ("SHOW TABLES", "not_read_only", "`dq schema`"),
    ("DESCRIBE orders", "not_read_only", "`dq schema TABLE`"),
    ("SELECT nmae FROM customers", "query_error", "did you mean name?"),
    ("SELECT o.totl FROM orders o", "query_error", "did you mean total?"),
    ("SELECT * FROM ordres", "query_error", "did you mean orders?"),
    ("SELECT id FROM orders o, customers", "query_error", "o.id"),
    ("SELECT conut(*) FROM orders", "query_error", "did you mean count?"),
    ("SELECT json_extrct(tags, '$') FROM orders", "query_error", "did you mean json_extract?"),
    ("SELECT strftime('%Y', placed_at) FROM orders", "query_error", "date_format("),
    ("SELECT string_agg(name, ',') FROM customers", "query_error", "SEPARATOR"),
    ("SELECT * FROM generate_series(1, 9)", "query_error", "WITH RECURSIVE"),
    ("SELECT * FORM orders", "syntax_error", "did you mean FROM?"),
    ("SELECT *\nFROM orders o\nWHER id = 1;", "syntax_error", "did you mean WHERE?"),
    ("SELECT id, sum(total) FROM orders GROUP\u{A0}BY\u{A0}id", "syntax_error", "with a space"),
    ("SELECT TOP 5 * FROM orders", "syntax_error", "LIMIT 5"),
    ("SELECT TOP (5) * FROM orders", "syntax_error", "LIMIT n"),
    ("SELECT id::text FROM orders", "syntax_error", "CAST(x AS type)"),
    ("SELECT CAST(id AS text) FROM orders", "syntax_error", "CHAR, SIGNED"),
    ("SELECT * FROM customers WHERE name ILIKE 'a%'", "syntax_error", "lower(x) LIKE"),
    ("SELECT * FROM \"orders\"", "syntax_error", "`backticks`"),
    ("SELECT now() - INTERVAL '7 days'", "syntax_error", "INTERVAL 7 DAY"),
    ("SELECT count(*) FILTER (WHERE id > 1) FROM orders", "syntax_error", "CASE WHEN"),
    ("SELECT 1 FROM orders o FULL OUTER JOIN customers c ON 1", "syntax_error", "UNION"),
    ("SELECT 1 FROM orders ORDER BY id NULLS LAST", "syntax_error", "x IS NULL, x"),
    ("SELECT DISTINCT ON (status) id FROM orders", "syntax_error", "row_number()"),
    ("SELECT id FROM orders WHERE sum(total) > 1", "query_error", "HAVING"),
];

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn each_mistake_gets_its_hint_and_a_syntax_error_its_position() {
    let app = shop(&Server::shared().with_shop().await).await.start().await;
    let mut wrong = Vec::new();
    for (sql, code, hint) in MISTAKES {
        let reply = app.analyst().query(sql).await;
        if reply.code() != *code || !reply.error(code).hint.unwrap().contains(hint) {
            wrong.push(format!("{sql}\n    {}", reply.text));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    // The two servers give these different codes.
    for (sql, hint) in [
        ("SELECT * FROM orders WHERE id = $1", "placeholders are ?"),
        ("SELECT count(*) FROM (SELECT 1) LIMIT 1", "FROM (…) AS t"),
    ] {
        let reply = app.analyst().query(sql).await;
        assert!(reply.text.contains(hint), "{}", reply.text);
    }

    let long = format!("SELECT 'é',\n 1 2 '😀{}'", "x".repeat(200));
    for (sql, position) in [("SELECT 'é😀', 1 2;", 16), ("SELECT 1 +", 11), (&long, 16)] {
        let error = app.analyst().query(sql).await.error("syntax_error");
        assert_eq!(error.position, Some(position), "{error:?}");
    }
}
