//! The values that `dq schema --values` shows can be pasted into a query.

use serde_json::{Value, json};

use super::{Fixture, Shop};

pub async fn each_sampled_value_finds_its_rows<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let shown = shop.analyst.dq(&["schema", F::CUSTOMERS, "--values", "--format", "json"]).await;
    let values = &serde_json::from_str::<Value>(&shown.ok()).unwrap()["values"][0];
    assert_eq!(values["sample"], "all");
    for column in values["columns"].as_array().unwrap() {
        let (name, first) = (column["name"].as_str().unwrap(), &column["common"][0]);
        let literal = first["literal"].as_str().unwrap();
        let sql = format!("SELECT count(*) FROM {} WHERE {name} = {literal}", F::CUSTOMERS);
        let rows = shop.analyst.query(&sql).await.rows();
        assert_eq!(rows, json!([[first["rows"].to_string()]]), "{sql}");
    }
    let sql = format!("SELECT id FROM {} WHERE region = 'nowhere'", F::CUSTOMERS);
    shop.analyst.dq(&["query", &sql]).await.ends_with(0, "customers --values`");
    shop.analyst.dq(&["schema", F::ORDERS, "--values"]).await.ends_with(0, "'paid' 60%");
}
