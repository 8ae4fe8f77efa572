use serde_json::{Value, json};

use super::explorer;
use crate::parquet::reader;
use crate::support::process::eventually;
use crate::support::trino::{Server, new_analyst};

#[tokio::test]
#[ignore = "needs Trino"]
async fn values_are_exact() {
    let cases = [
        ("9223372036854775807", "9223372036854775807"),
        (
            "DECIMAL '-0.12345678901234567890123456789012345670'",
            "-0.12345678901234567890123456789012345670",
        ),
        ("0.1e0 + 0.2e0", "0.30000000000000004"),
        ("1e300", "1.0E300"),
        ("REAL '0.1'", "0.1"),
        ("nan()", "NaN"),
        ("-infinity()", "-Infinity"),
        ("true", "true"),
        ("'null'", "null"),
        (r#"U&'é\+01F600"\\\000A\0000'"#, "é😀\"\\\n\0"),
        ("CAST('a' AS char(3))", "a  "),
        ("X'00ff'", "X'00FF'"),
        ("TIMESTAMP '2024-02-29 01:02:03.123456789012'", "2024-02-29 01:02:03.123456789012"),
        (
            "TIMESTAMP '2024-01-01 00:00:00.000001 Asia/Tokyo'",
            "2024-01-01 00:00:00.000001 Asia/Tokyo",
        ),
        ("current_timezone()", "UTC"),
        (r#"JSON '{"a": 9007199254740993}'"#, r#"{"a":9007199254740993}"#),
        ("ARRAY[9007199254740993, NULL]", "[9007199254740993,null]"),
        ("MAP(ARRAY['k'], ARRAY[ROW(1.10, ']')])", r#"{"k":["1.10","]"]}"#),
    ];
    let (expressions, texts): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let app = explorer("").await;
    let reply = app.analyst().query(&format!("SELECT {}", expressions.join(", "))).await;
    assert_eq!(reply.rows(), json!([texts]));
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn parquet_keeps_types_and_values() {
    let cases = [
        ("false", "bool", "False"),
        ("TINYINT '-128'", "int8", "-128"),
        ("9223372036854775807", "int64", "9223372036854775807"),
        ("1.2345678901234568e17", "double", "1.2345678901234568e+17"),
        ("CAST(-1.1 AS decimal(38,3))", "decimal128(38, 3)", "-1.100"),
        ("'007'", "string", "007"),
        ("X'00ff'", "binary", "00ff"),
        ("DATE '1969-12-31'", "date32[day]", "1969-12-31"),
        ("TIMESTAMP '2024-02-29 01:02:03.000004'", "timestamp[us]", "2024-02-29 01:02:03.000004"),
        (
            "TIMESTAMP '2024-01-01 01:00 UTC'",
            "timestamp[us, tz=UTC]",
            "2024-01-01 01:00:00.000000Z",
        ),
        (
            "TIMESTAMP '2024-01-01 01:00 -03:30'",
            "timestamp[us, tz=UTC]",
            "2024-01-01 04:30:00.000000Z",
        ),
        ("ARRAY[1]", "string", "[1]"),
    ];
    let app = explorer("").await;
    let export = async |list: &str| {
        app.analyst().dq(&["query", &format!("SELECT {list}"), "--out", "out.parquet"]).await
    };
    export(&cases.map(|(sql, ..)| sql).join(", ")).await.ok();
    let file = reader::read(&app.path("out.parquet")).await;
    let read = file.columns.iter().map(|it| (&*it.arrow_type, it.values[0].as_deref().unwrap()));
    assert_eq!(Vec::from_iter(read), cases.map(|(_, arrow_type, value)| (arrow_type, value)));
    // The text does not say which offset the zone had.
    export("TIMESTAMP '2024-01-01 01:00 Asia/Tokyo' AS paid_at").await.ends_with(1, "paid_at");
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_page_may_be_of_any_size_but_a_row_may_not() {
    let app = explorer("").await;
    let text = |kilobytes| {
        format!("array_join(repeat(rpad(CAST(n AS varchar), 1000, 'x'), {kilobytes}), '')")
    };
    let rows =
        |count, cell: String| format!("SELECT {cell} FROM UNNEST(sequence(1, {count})) t (n)");
    // Trino counts a repeated value once, and so puts all of these rows in one page.
    let repeated = rows(60, "rpad('', 400000, 'x')".into());
    let export = app.analyst().post("/v1/export", json!({ "sql": repeated })).await;
    let end: Value = serde_json::from_str(export.text.lines().last().unwrap()).unwrap();
    assert_eq!(end["done"]["rows"], 60, "{end}");
    let wide = rows(1, vec![text(900); 20].join(", "));
    assert!(app.analyst().query(&wide).await.error("too_large").message.contains("16 MiB"));
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn an_error_after_rows_fails_the_export_and_a_row_cap_stops_the_query() {
    let (server, user) = (Server::shared(), new_analyst());
    let app = server.setup("", &user).config("limits.timeout = '10m'").start().await;
    let rows = |cell: &str| {
        format!(
            "SELECT {cell} AS capped, rpad(CAST(y AS varchar), 1000, 'x') FROM UNNEST(sequence(0, 9999)) a (x),
             UNNEST(sequence(x * 100, x * 100 + 99)) b (y), UNNEST(ARRAY[y]) c (n)"
        )
    };
    let ran = app.analyst().dq(&["query", &rows("1 / (n - 40000)"), "--out", "out.csv"]).await;
    ran.ends_with(1, "Division by zero");
    let logged = &app.auditor().finished(1).await[0];
    assert!(logged["outcome"] == "failed" && logged["rows"].as_u64() > Some(0), "{logged}");
    assert!(!app.path("out.csv").exists());

    let reply = app.analyst().query(&rows("n")).await.ok();
    assert_eq!(reply["truncated"], true);
    let has_stopped = async || (!server.is_running(&user, "AS capped").await).then_some(());
    eventually("the query stops", has_stopped).await;
}
