//! What `/v1/schema` and `/v1/explain` show, and what `max_cost` refuses.

use serde_json::{Value, json};

use crate::support::app::Setup;
use crate::support::postgres::Database;

const SCHEMA: &str = r#"
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE "Staff" (id int PRIMARY KEY, "full name" varchar(40) NOT NULL UNIQUE, mood mood,
    salary_id int REFERENCES hr.salaries, buyer int REFERENCES shop.customers, secret text UNIQUE);
CREATE INDEX ON "Staff" (lower(secret));
CREATE INDEX ON "Staff" (buyer) WHERE secret = 'x';
COMMENT ON TABLE "Staff" IS 'Who works here';
COMMENT ON COLUMN "Staff".mood IS 'On Monday';
COMMENT ON COLUMN "Staff".secret IS 'A secret comment';
GRANT SELECT (id, "full name", mood, salary_id, buyer) ON "Staff" TO analyst;

CREATE TABLE visits (day int) PARTITION BY RANGE (day);
CREATE TABLE visits_early PARTITION OF visits FOR VALUES FROM (0) TO (50);
CREATE TABLE visits_late PARTITION OF visits DEFAULT;
INSERT INTO visits SELECT generate_series(1, 120);
CREATE MATERIALIZED VIEW "order" AS SELECT day FROM visits;
CREATE INDEX ON "order" (abs(day));
ANALYZE visits, "order";
GRANT SELECT ON visits, visits_early, visits_late, "order" TO analyst;
GRANT SELECT ON visits_late TO hr_reader;

-- Without USAGE on its schema, a grant reads nothing.
GRANT SELECT ON hr.salaries TO analyst;
"#;

fn summary(schema: &Value) -> Vec<String> {
    let line = |table: &Value| format!("{} {}", table["name"].as_str().unwrap(), table["kind"]);
    schema["tables"].as_array().unwrap().iter().map(|it| line(it).replace('"', "")).collect()
}

#[tokio::test]
async fn the_schema_holds_what_the_role_may_read_and_nothing_of_the_rest() {
    let database = Database::shop().await;
    database.execute(SCHEMA).await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let reply = app.analyst().get("/v1/schema").await;
    assert!(!reply.text.contains("secret") && !reply.text.contains("salaries"), "{}", reply.text);
    let schema = reply.ok();
    let expected = [
        "Staff table",
        "order materialized_view",
        "shop.customer_totals view",
        "shop.customers table",
        "shop.orders table",
        "visits partitioned_table",
    ];
    assert_eq!(summary(&schema), expected);
    let (view, visits) = (&schema["tables"][1], &schema["tables"][5]);
    assert_eq!((&view["name"], &visits["rows"]), (&json!("\"order\""), &json!(120)));
    assert_eq!(view["indexes"], json!([{ "columns": ["abs(day)"], "unique": false }]));

    let staff = json!({
        "name": "\"Staff\"", "full_name": "public.Staff", "kind": "table", "rows": 0, "comment": "Who works here",
        "columns": [
            { "name": "id", "type": "integer", "nullable": false },
            { "name": "\"full name\"", "type": "character varying(40)", "nullable": false },
            { "name": "mood", "type": "mood", "nullable": true, "comment": "On Monday", "values": ["sad", "glad"] },
            { "name": "salary_id", "type": "integer", "nullable": true },
            { "name": "buyer", "type": "integer", "nullable": true },
        ],
        "primary_key": ["id"],
        "foreign_keys": [{ "columns": ["buyer"], "other_table": "shop.customers", "other_columns": ["id"] }],
        "indexes": [{ "columns": ["\"full name\""], "unique": true }],
    });
    assert_eq!(app.analyst().get("/v1/schema?table=staff").await.ok()["tables"], json!([staff]));

    let other = app.agent("shop", "hr_reader").get("/v1/schema").await.ok();
    assert_eq!(summary(&other), ["hr.salaries table", "visits_late table"]);
}

#[tokio::test]
async fn a_query_that_is_priced_above_the_limit_is_refused_and_can_still_be_explained() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).config("limits = { max_cost = 1000 }");
    let app = app.start().await;
    let ask = async |route: &str, sql: &str, last: &str| {
        app.analyst().post(route, json!({ "sql": sql, "params": [last] })).await
    };
    let count = "SELECT count(*) FROM generate_series(1, $1::int) AS \"(cost=0.00..0.01 rows=1)\"";
    assert_eq!(ask("/v1/query", count, "10").await.rows(), json!([["10"]]));
    for route in ["/v1/query", "/v1/export"] {
        let error = ask(route, count, "2000000000").await.error("too_costly");
        assert!(error.message.ends_with("this role's limit is 1000"), "{error}");
    }
    let plan = ask("/v1/explain", count, "2000000000").await.ok()["plan"].take();
    assert_eq!(plan[0], "Aggregate (cost=25000001 rows=1)");

    let mistake = ask("/v1/query", "SELECT $1, nme FROM shop.orders", "").await;
    assert_eq!(mistake.error("query_error").position, Some(12));
    // Its plan is nested deeper than a JSON parser will usually follow.
    let deep = format!("SELECT {}$1{}", "* FROM (SELECT ".repeat(100), " LIMIT 1) t".repeat(100));
    assert_eq!(ask("/v1/query", &deep, "a").await.rows(), json!([["a"]]));
}
