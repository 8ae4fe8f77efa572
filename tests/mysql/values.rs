//! Every value is the text that the server prints, with parameters or without.

use serde_json::json;

use super::{shop, source};
use crate::support::mysql::Server;

/// A column's type, a value for it, and the type and the text that a caller gets.
#[rustfmt::skip]
const VALUES: &[(&str, &str, &str, &str)] = &[
    ("decimal(65,30)", "-12345678901234567890123456789012345.000000000000000000000000000001",
        "decimal", "-12345678901234567890123456789012345.000000000000000000000000000001"),
    ("bigint unsigned", "18446744073709551615", "bigint unsigned", "18446744073709551615"),
    ("bigint", "-9223372036854775808", "bigint", "-9223372036854775808"),
    ("boolean", "2", "tinyint", "2"),
    ("float", "0.1", "float", "0.1"),
    ("double", "0.30000000000000004", "double", "0.30000000000000004"),
    ("time(6)", "'-838:59:58.000001'", "time", "-838:59:58.000001"),
    ("date", "'0000-00-00'", "date", "0000-00-00"),
    ("datetime(3)", "'2024-00-00 00:00:00.120'", "datetime", "2024-00-00 00:00:00.120"),
    ("year", "2024", "year", "2024"),
    ("bit(10)", "b'101'", "bit", "0x0005"),
    ("bit(8)", "53", "bit", "0x35"),
    ("json", r#"'{"a": [1, "😀"]}'"#, "json", r#"{"a": [1, "😀"]}"#),
    ("varchar(9) COLLATE utf8mb4_bin", r"'😀\0\\\n'", "varchar", "😀\0\\\n"),
    ("text CHARACTER SET latin1", "'é€'", "text", "é€"),
    ("enum('a', 'b')", "'b'", "enum", "b"),
    ("set('a', 'b')", "'a,b'", "set", "a,b"),
    ("varbinary(4)", "0x00FF", "varbinary", "0x00FF"),
    ("blob", "''", "blob", "0x"),
];

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn values_are_exact_with_and_without_parameters() {
    let server = Server::shared();
    let columns: Vec<_> =
        VALUES.iter().enumerate().map(|(at, it)| format!("c{at} {}", it.0)).collect();
    let values: Vec<_> = VALUES.iter().map(|it| it.1).collect();
    let (columns, values) = (columns.join(", "), values.join(", "));
    let script = format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}), ({values})");
    let database = server.create_database(&script).await;
    let app = source(&server, &database, &[&format!("SELECT ON {database}.*")]).await.start().await;
    let ask = async |sql: &str, params: &[&str]| {
        app.analyst().post("/v1/query", json!({ "sql": sql, "params": params })).await
    };
    let exact = [VALUES[0].3, VALUES[1].3, VALUES[13].3, VALUES[14].3, "1"];
    for reply in [
        ask("SELECT * FROM t LIMIT 1", &[]).await.ok(),
        ask("SELECT * FROM t WHERE c0 = ? AND c1 = ? AND c13 = ? AND c14 = ? LIMIT ?", &exact)
            .await
            .ok(),
    ] {
        assert_eq!(reply["rows"], json!([VALUES.iter().map(|it| it.3).collect::<Vec<_>>()]));
        let types = reply["columns"].as_array().unwrap().iter().map(|column| &column["type"]);
        assert_eq!(types.collect::<Vec<_>>(), VALUES.iter().map(|it| it.2).collect::<Vec<_>>());
    }
    let nearly = ask("SELECT 1 FROM t WHERE c1 = ?", &["18446744073709551614"]).await;
    assert_eq!(nearly.rows(), json!([]));
    for sql in [
        "SELECT max(c10), min(c11) FROM t",
        "SELECT max(c10), min(c11) FROM t GROUP BY c3 + 0",
        "SELECT c10, c11 FROM t UNION SELECT c10, c11 FROM t",
        "SELECT DISTINCT (SELECT c10), if(c3, c11, c11) FROM t",
    ] {
        assert_eq!(ask(sql, &[]).await.rows(), json!([["0x0005", "0x35"]]), "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn nothing_is_cut_without_an_error() {
    let app = shop(&Server::shared().with_shop().await).await.start().await;
    let analyst = app.analyst();
    let long = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 3000)
        SELECT count(*), length(group_concat(repeat('x', 499))) FROM s";
    assert_eq!(analyst.query(long).await.rows(), json!([["3000", "1499999"]]));
    // The protocol splits a row of this size in two.
    let largest = analyst.query("SELECT concat(repeat('x', 16777213), 'yz'), 'a'").await.rows();
    let cell = largest[0][0].as_str().unwrap();
    assert!(cell.len() == 16_777_215 && cell.ends_with("xyz") && largest[0][1] == "a");
    for value in ["repeat('x', 40000000)", "repeat(0x00, 9000000)", "repeat('xx', 1e9)"] {
        analyst.query(&format!("SELECT {value}")).await.error("too_large");
    }
    assert_eq!(analyst.query("SELECT 1 / 0").await.rows(), json!([[null]]));
}
