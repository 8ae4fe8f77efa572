use serde_json::json;

use super::explorer;
use crate::support::trino::{Server, new_analyst};

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_mistake_gets_its_place_and_what_to_write_instead() {
    let app = Server::shared().with_shop().await.setup("lake/shop", &new_analyst()).start().await;
    let mut transcript = String::new();
    for sql in [
        "SELECT '😀',\r\n  c.nme FROM customers c",
        "SELECT * FROM custmers",
        "SELECT * FROM public.orders",
        "SELECT id FROM customers c, orders o",
        "SELECT * FROM hr.salaries",
        "SELECT * FROM orders WHERE placed_at > '2024-01-01'",
        "SELECT status, count(*) FROM orders",
        "SELECT id::text FROM orders",
        "SELECT CAST(1 AS text)",
        "SELECT 1 LIMIT 1 OFFSET 1",
        "SELECT now() - INTERVAL '7 days'",
        "SELECT string_agg('a', ',')",
        "SELECT * FROM generate_series(1, 3)",
        "SELECT `id` FROM orders",
        "SELECT $1",
        "SELECT 1 AS größe",
        "SELECT * FORM orders",
        "SHOW CATALOGS",
    ] {
        transcript += &format!("$ {sql:?}\n{}\n", app.analyst().dq(&["query", sql]).await.stderr);
    }
    insta::with_settings!({ prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("hints", transcript);
    });
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_plan_is_one_short_tree() {
    let app = explorer("tpch/tiny").await;
    let explain = async |sql: &str| app.analyst().post("/v1/explain", json!({ "sql": sql })).await;
    let plan =
        explain("SELECT n_name FROM nation JOIN region ON n_regionkey = r_regionkey").await.ok();
    let lines: Vec<String> = serde_json::from_value(plan["plan"].clone()).unwrap();
    let [join, nation, region] = &lines[..] else { panic!("{lines:#?}") };
    assert!(join.starts_with("InnerJoin criteria=") && join.ends_with("(rows=25)"), "{join}");
    assert!(nation.starts_with("  ") && nation.contains("tpch:tiny:nation"), "{nation}");
    assert_eq!(region, "  TableScan tpch:tiny:region (rows=5)");
    assert_eq!(explain("SELECT nope").await.error("query_error").position, Some(8));
}
