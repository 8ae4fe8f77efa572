//! Each format gives exact values, and keeps text as text.

use super::shop::Shop;
use super::transcript::assert_transcript;

#[tokio::test]
async fn a_small_result_is_its_header_and_rows_and_nothing_else() {
    for shop in Shop::on_each_engine("", "").await {
        shop.shell.write("q.sql", "SELECT id, name, email, '' AS empty FROM customers ORDER BY id");
        let formats = ["csv", "table", "json", "jsonl", "spreadsheet"];
        let some = formats.map(|format| format!("dq query -f q.sql --format {format}"));
        let none =
            formats.map(|format| format!("dq query 'SELECT 1 AS n WHERE 1 = 0' --format {format}"));
        assert_transcript("formats", &shop.shell.transcript(&[some, none].concat()).await);
    }
}

#[tokio::test]
async fn json_keeps_every_digit_and_every_column() {
    let postgres = Shop::on_postgres("", "").await;
    postgres.shell.write(
        "q.sql",
        r#"SELECT 9223372036854775807 AS big, 0.10000000000000000000000000001000 AS exact,
           1e300::float8 AS huge, 'NaN'::numeric AS nan, '-Infinity'::float8 AS inf, true AS yes,
           NULL::int AS nothing, '007' AS text, E'{"a" :\n [1.10, "x y"]}'::json AS nested,
           ARRAY[1, 2] AS list, 1 AS same, 2 AS same"#,
    );
    let sqlite = Shop::on_sqlite("", "").await;
    sqlite.shell.write(
        "q.sql",
        "SELECT 9223372036854775807 AS big, 0.1 + 0.2 AS sum, 9e999 AS inf, NULL AS absent,
         '7' AS text, x'00ff' AS bytes, count(*) AS same, max(total) AS same FROM orders",
    );
    let script = ["dq query -f q.sql --format json"];
    assert_transcript("json_values_postgres", &postgres.shell.transcript(&script).await);
    assert_transcript("json_values_sqlite", &sqlite.shell.transcript(&script).await);
}

#[tokio::test]
async fn text_stays_text_in_a_table_and_in_a_spreadsheet() {
    for shop in Shop::on_each_engine("", "").await {
        shop.shell.write(
            "q.sql",
            "WITH t (\"=name\", n) AS (VALUES ('日本語😀', -5), ('\x1b[2J\nx', 10), ('=1+1', 200), \
             ('@SUM(A1)', NULL), ('-2+3', 0), ('+33 1', 1)) SELECT * FROM t",
        );
        let scripts = [
            "dq query -f q.sql --format table",
            r"dq query -f q.sql --format spreadsheet | tr '\033' E",
        ];
        assert_transcript("hostile_text", &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn a_terminal_gets_a_table_and_never_a_control_code() {
    let shop = Shop::on_sqlite("", "").await;
    let query = "dq query 'SELECT 1 AS n, char(27, 155) AS t'";
    assert_eq!(shop.shell.on_terminal(query).await, "n  t\n-  ------------\n1  \\u{1b}\\u{9b}\n");
    for options in ["--format csv", "--out -"] {
        let shown = shop.shell.on_terminal(&format!("{query} {options}")).await;
        assert_eq!(shown, "n,t\n1,\\u{1b}\\u{9b}\n");
    }
}
