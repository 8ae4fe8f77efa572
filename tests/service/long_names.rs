//! A long name or value that is compared many times. If the work grew with the product of the two,
//! each of these would take minutes.

use serde_json::json;

use crate::support::app::Setup;
use crate::support::postgres::Database;

#[tokio::test]
async fn joining_on_long_names_uses_up_the_steps_for_resolving_reads() {
    let app = Setup::new().sqlite_shop().start().await;
    let name = "é".repeat(2000);
    let ctes = format!(r#"WITH c AS (SELECT 1 AS "{name}a"), d AS (SELECT 1 AS "{name}b")"#);
    let joins = " NATURAL JOIN d NATURAL JOIN c".repeat(30);
    app.analyst().query(&format!("{ctes} SELECT count(*) FROM orders, c{joins}")).await.ok();
    // Without the steps to find out, every column counts as read.
    let logged = app.auditor().finished(1).await;
    assert!(
        logged[0]["reads"][0]["columns"].as_array().unwrap().len() > 1,
        "{}",
        logged[0]["reads"]
    );
}

#[tokio::test]
async fn a_long_missing_name_among_many_tokens_gets_its_error() {
    let app = Setup::new().sqlite_shop().start().await;
    let sql = format!("SELECT {} IN ({}1) FROM orders", "é".repeat(30_000), "1,".repeat(30_000));
    let error = app.analyst().query(&sql).await.error("query_error");
    assert!(error.message.starts_with("no such column"), "{}", error.message);
}

#[tokio::test]
async fn a_long_parameter_with_many_placeholders_is_compared() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let unused = format!("WITH unused AS (SELECT $1::text IN ({}$1))", "$1,".repeat(20_000));
    let number = format!("0.{}", "1".repeat(500_000));
    let request = json!({ "sql": format!("{unused} SELECT length($1)"), "params": [number] });
    assert_eq!(app.analyst().post("/v1/query", request).await.rows(), json!([["500002"]]));
}
