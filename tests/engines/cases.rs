//! What is allowed, what is refused, and what the log says of each.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Fixture, Shop};

#[derive(Deserialize)]
struct Case {
    expect: String,
    kind: String,
    sql: String,
}

impl Case {
    /// The code of the reply, and the outcome in the log.
    fn expected(&self) -> (&str, &str) {
        match (self.expect.as_str(), self.kind.as_str()) {
            ("run", _) => ("ok", "ok"),
            (_, "no-privilege") => ("permission_denied", "failed"),
            (_, "empty" | "malformed") => ("syntax_error", "refused"),
            _ => ("not_read_only", "refused"),
        }
    }
}

pub async fn every_case_is_run_or_refused<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let cases: Vec<Case> =
        F::CASES.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut replies = Vec::new();
    for case in &cases {
        replies.push(shop.analyst.query(&case.sql).await);
    }
    // A query that is logged as refused never had the ticket that an engine needs.
    let log = shop.app.auditor().finished(cases.len()).await;
    let mut wrong = Vec::new();
    for ((case, reply), logged) in cases.iter().zip(&replies).zip(&log) {
        assert_eq!(logged["sql"].as_str().unwrap_or_default(), case.sql);
        if (reply.code().as_str(), logged["outcome"].as_str().unwrap()) != case.expected() {
            wrong.push(format!("{}\n    {} {}", case.sql, logged["outcome"], reply.text));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

pub async fn the_log_names_the_tables_of_a_query<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let (customers, orders, salaries) = (F::CUSTOMERS, F::ORDERS, F::SALARIES);
    let cases = [
        (
            format!("SELECT (SELECT max(id) FROM {orders}) FROM {customers}"),
            vec![customers, orders],
        ),
        (format!("WITH salaries AS (SELECT 1 FROM {orders}) SELECT * FROM salaries"), vec![orders]),
        (format!("SELECT '{salaries}' /* FROM {salaries} */"), vec![]),
        (format!("SELECT * FROM {salaries}"), vec![salaries]),
        (format!("DELETE FROM {orders}"), vec![orders]),
    ];
    for (sql, _) in &cases {
        shop.analyst.query(sql).await;
    }
    for ((sql, tables), logged) in cases.iter().zip(shop.app.auditor().finished(cases.len()).await)
    {
        let named = logged.get("tables").cloned().unwrap_or(json!([]));
        assert_eq!(named, json!(tables), "{sql}");
    }
}

pub async fn the_schema_shows_each_role_its_own_tables<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let names = |list: &Value| -> Vec<String> {
        let names = list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap());
        names.map(|name| name.rsplit('.').next().unwrap().to_owned()).collect()
    };
    let schema = shop.analyst.get("/v1/schema").await.ok();
    assert_eq!(schema["dialect"], F::DIALECT);
    assert_eq!(names(&schema["tables"]), ["customer_totals", "customers", "orders"]);
    let (view, customers) = (&schema["tables"][0], &schema["tables"][1]);
    let key = json!(F::HAS_PRIMARY_KEYS.then_some(["id"]));
    assert_eq!((&view["kind"], &customers["primary_key"]), (&json!("view"), &key));
    assert_eq!(names(&customers["columns"]), ["id", "name", "email", "region", "created_at"]);
    for table in schema["tables"].as_array().unwrap() {
        shop.analyst
            .query(&format!("SELECT * FROM {}", table["name"].as_str().unwrap()))
            .await
            .ok();
    }

    let other = shop.app.agent("shop", "hr_reader").get("/v1/schema").await.ok();
    assert_eq!(names(&other["tables"]), ["salaries"]);
    let hidden = shop.analyst.get("/v1/schema?table=salaries").await;
    assert!(hidden.status != 200 && !hidden.text.contains("employee"), "{}", hidden.text);
}

pub async fn a_plan_passes_the_guard_and_the_log_and_runs_nothing<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let explain = async |sql: &str, params: &[&str]| {
        shop.analyst.post("/v1/explain", json!({ "sql": sql, "params": params })).await
    };
    let plan = explain(F::ENDLESS, &[]).await.ok()["plan"].to_string();
    assert!(plan.contains("customers"), "{plan}");
    let lookup = format!("SELECT * FROM {} WHERE id > {};", F::ORDERS, F::PLACEHOLDERS[0]);
    assert!(explain(&lookup, &["1"]).await.ok()["plan"].to_string().contains("orders"));
    explain(&format!("DELETE FROM {}", F::ORDERS), &[]).await.error("not_read_only");
    explain("ANALYZE SELECT 1", &[]).await.error("not_read_only");
    explain(&format!("SELECT * FROM {}", F::SALARIES), &[]).await.error("permission_denied");

    let log = shop.app.auditor().finished(5).await;
    assert!(log.iter().all(|query| query["kind"] == "explain"));
    let outcomes: Vec<_> = log.iter().map(|query| query["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["ok", "ok", "refused", "refused", "failed"]);
}
