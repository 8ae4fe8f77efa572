//! A role sees notes only on what it may read.

use serde_json::{Value, json};

use super::{Fixture, Shop};

pub async fn notes_and_terms_follow_the_roles_grants<F: Fixture>() {
    let (orders, salaries) = (F::ORDERS, F::SALARIES);
    let totals = orders.replace("orders", "customer_totals");
    let Shop { app, database: _database, .. } = Shop::<F>::open().await;
    let notes = format!(
        r#"[tables.ORDERS]
        columns.Status = "paid means settled"
        columns.state = "gone"
        [tables.{salaries}]
        note = "secret table note"
        [tables.order]
        note = "gone"
        [terms]
        revenue.sql = "SELECT sum(total) FROM {orders};"
        spend.sql = "SELECT spent FROM {totals}"
        year.note = "starts in April"
        payroll = {{ note = "secret term", sql = "SELECT sum(salary) FROM {salaries}" }}
        margin.sql = "SELECT (SELECT sum(salary) FROM {salaries}) FROM {orders}"
        stale.sql = "SELECT sum(amount) FROM {orders}"
        purge.sql = "DELETE FROM {orders}""#
    );
    app.load_notes(notes).await.unwrap();

    let schema = async |role: &str, query: &str| {
        app.agent("shop", role).get(&format!("/v1/schema?{query}")).await
    };
    let names = |reply: Value| -> Value {
        reply["terms"].as_array().into_iter().flatten().map(|it| it["name"].clone()).collect()
    };
    assert_eq!(names(schema("analyst", "").await.ok()), json!(["revenue", "spend", "year"]));
    assert_eq!(names(schema("hr_reader", "").await.ok()), json!(["payroll", "year"]));
    assert_eq!(names(schema("analyst", "table=orders").await.ok()), json!(["revenue"]));
    assert!(schema("analyst", "table=orders").await.text.contains("paid means settled"));
    assert!(schema("hr_reader", "table=salaries").await.text.contains("secret table note"));
    assert!(schema("hr_reader", "table=payroll").await.text.contains("sum(salary)"));
    for query in ["", "search=secret", "search=r", "table=salaries", "table=payroll"] {
        let text = schema("analyst", query).await.text;
        assert!(!text.contains("secret") && !text.contains("salary"), "{query}: {text}");
    }

    let checked = app.proxy(&["check"]).await;
    let warnings = checked.stdout.lines().filter_map(|line| line.split_once("notes.toml, line "));
    let warnings: Vec<_> =
        warnings.map(|(_, rest)| rest.split(": no role").next().unwrap()).collect();
    let mut expected = vec![
        "3: tables.ORDERS.columns.state",
        "6: tables.order",
        "13: terms.margin.sql",
        "15: terms.purge.sql",
        "14: terms.stale.sql",
    ];
    // Some fixtures let `writer` read the salaries too.
    if names(schema("writer", "search=margin").await.ok()) == json!(["margin"]) {
        expected.remove(2);
    }
    assert_eq!(warnings, expected, "{checked}");
    assert!(checked.stdout.contains("amount"), "{checked}");
}
