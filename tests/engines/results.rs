//! Parameters in, and rows out.

use serde_json::{Value, json};

use super::{Fixture, Shop};

pub async fn parameters_are_values_and_never_sql<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let [first, second] = F::PLACEHOLDERS;
    let ask = async |sql: &str, params: Value| {
        shop.analyst.post("/v1/query", json!({ "sql": sql, "params": params })).await
    };
    let find = format!("SELECT id FROM {} WHERE name = {first} AND id > {second}", F::CUSTOMERS);
    assert_eq!(ask(&find, json!(["Ben O'Hara", "-5"])).await.rows(), json!([["2"]]));
    assert_eq!(ask(&find, json!(["' OR 1 = 1 --", "0"])).await.rows(), json!([]));
    assert_eq!(ask(&find, json!(["Ben O'Hara", null])).await.rows(), json!([]));

    let echo = format!("SELECT {first}, {second}");
    for pair in [json!(["", null]), json!(["\\'; DROP TABLE orders; --", "客户 😀\r\n\"$1?"])] {
        assert_eq!(ask(&echo, pair.clone()).await.rows(), json!([pair]));
    }
    for (params, given) in [(json!([]), 0), (json!(["a"]), 1), (json!(["a", "b", "c"]), 3)] {
        let error = ask(&echo, params).await.error("bad_request");
        assert_eq!(error.message, format!("the query takes 2 parameters, and got {given}"));
    }
}

pub async fn a_pasted_space_gives_an_error_and_never_a_wrong_answer<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    for space in ['\u{A0}', '\u{202F}', '\u{3000}'] {
        let sql = format!("SELECT count(*) FROM {} WHERE{space}false", F::ORDERS);
        let error = shop.analyst.query(&sql).await.error("syntax_error");
        assert!(error.hint.unwrap().contains(&space.escape_unicode().to_string()));
        let quoted = format!("SELECT 'a{space}b' /*{space}*/");
        assert_eq!(shop.analyst.query(&quoted).await.rows(), json!([[format!("a{space}b")]]));
    }
}

pub async fn a_result_is_truncated_only_if_rows_were_left<F: Fixture>() {
    let shop = Shop::<F>::with_limits("max_rows = 1200\npool_size = 1").await;
    for (rows, max_rows, given, truncated) in [
        (3, Some(3), 3, false),
        (4, Some(3), 3, true),
        (1000, None, 1000, false),
        (1001, None, 1000, true),
        (1200, Some(5000), 1200, false),
        (2_000_000_000, Some(5000), 1200, true),
        (1, Some(0), 0, true),
    ] {
        let request = json!({ "sql": F::count_to(rows), "max_rows": max_rows });
        let reply = shop.analyst.post("/v1/query", request).await.ok();
        let expected: Value = (1..=given).map(|n: u64| json!([n.to_string()])).collect();
        assert_eq!((&reply["rows"], &reply["truncated"]), (&expected, &json!(truncated)), "{rows}");
    }

    let none = format!("SELECT id, name AS id FROM {} WHERE 1 = 0", F::CUSTOMERS);
    let reply = shop.analyst.query(&none).await.ok();
    let columns: Vec<dq_api::query::Column> =
        serde_json::from_value(reply["columns"].clone()).unwrap();
    let columns: Vec<_> = columns.iter().map(|it| format!("{} {:?}", it.name, it.kind())).collect();
    assert_eq!(columns, ["id Number", "id Text"]);
    assert_eq!((&reply["rows"], &reply["truncated"]), (&json!([]), &json!(false)));
}

pub async fn an_export_is_whole_or_ends_in_an_error<F: Fixture>() {
    let shop = Shop::<F>::with_limits("max_rows = 10\nmax_export_rows = 20000").await;
    let export = async |sql: String| {
        let reply = shop.analyst.post("/v1/export", json!({ "sql": sql })).await;
        assert!(reply.status == 200 || F::ERRORS_OVERTAKE_ROWS, "{}", reply.text);
        reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };
    let lines = export(F::count_to(20_000)).await;
    let [head, rows @ .., end] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!((&head["columns"][0]["name"], &end["done"]["rows"]), (&json!("n"), &json!(20_000)));
    assert!(rows.iter().map(Value::to_string).eq((1..=20_000).map(|n| format!("[\"{n}\"]"))));

    let over_the_limit = export(F::count_to(20_001)).await;
    assert_eq!(over_the_limit.last().unwrap()["error"]["code"], "too_large");
    let overflow = "abs(-9223372036854775807 - CASE n WHEN 19000 THEN 1 ELSE 0 END)";
    let broken = export(format!("SELECT {overflow} FROM ({}) t", F::count_to(20_000))).await;
    assert_eq!(broken.last().unwrap()["error"]["code"], "query_error");

    let log = shop.app.auditor().finished(3).await;
    let outcomes: Vec<_> = log.iter().map(|query| query["outcome"].as_str().unwrap()).collect();
    assert_eq!((outcomes, &log[0]["rows"]), (vec!["ok", "failed", "failed"], &json!(20_000)));
}

pub async fn an_export_gives_each_column_its_logical_type<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let (expressions, types): (Vec<_>, Vec<_>) = F::LOGICAL_TYPES.iter().copied().unzip();
    let sql = format!("SELECT {}", expressions.join(", "));
    let export = shop.analyst.post("/v1/export", json!({ "sql": sql })).await;
    let head: Value = serde_json::from_str(export.text.lines().next().unwrap()).unwrap();
    let expected: Value = serde_json::from_str(&format!("[{}]", types.join(","))).unwrap();
    assert_eq!(head["logical_types"], expected, "{head}");
}
