//! Masks on SQLite.

use serde_json::json;

use super::{Fixture, RULES, Shop, TABLES, assert_no_fragment};
use crate::support::app::Setup;

/// It holds the SQL that makes the file.
pub struct Sqlite(String);

impl Sqlite {
    fn with(sql: &str) -> Self {
        Self(format!("{TABLES} {sql}"))
    }
}

impl Fixture for Sqlite {
    const EXPRESSIONS: &[&str] = &[
        "hex({})",
        "json_extract('[]', {})",
        "json_array({})",
        "quote({})",
        "'a' REGEXP '(' || {}",
    ];
    const STATEMENTS: &[&str] = &[
        "SELECT main.customers.email, * FROM \"MAIN\" . /**/ [customers]",
        "SELECT * FROM 'main'.'customers' AS main",
        "WITH customers AS (SELECT * FROM main.customers) SELECT * FROM customers",
        "WITH \"dq: masks of customers\" AS (SELECT * FROM main.customers) SELECT * FROM \"dq: masks of customers\"",
        "SELECT * FROM tickets t FULL JOIN (SELECT email AS sender FROM main.customers) USING (sender)",
        "SELECT * FROM sqlite_temp_master",
        "SELECT * FROM sqlite_stat4",
        "SELECT * FROM sqlite_dbpage",
    ];
    const PLACEHOLDER: &str = "?";

    async fn create() -> Self {
        Self::with("ANALYZE")
    }

    fn source(&self, setup: Setup) -> Setup {
        let roles = "[sources.shop.roles.clear]\ntables = ['*']\n[sources.shop.roles.analyst]\ntables = ['*']";
        setup.sqlite_file("shop.db", &self.0).source("shop", "sqlite:shop.db").config(roles)
    }

    async fn put_in_force(&self, setup: &Setup) {
        setup.proxy(&["masks", "script", "--source", "shop"]).await.ends_with(0, "needs no script");
    }
}

#[tokio::test]
async fn nothing_else_in_the_file_gives_a_value_and_no_guess_can_be_hashed() {
    let objects = "
        CREATE VIEW contacts AS SELECT email FROM customers;
        CREATE VIEW posing AS WITH customers AS (SELECT * FROM main.customers) SELECT email FROM customers;
        CREATE VIEW by_name AS SELECT email FROM (SELECT 'a' AS email) FULL JOIN customers USING (email);
        CREATE VIEW countries AS SELECT DISTINCT country FROM customers;
        ALTER TABLE customers ADD shout AS (upper(email));
        CREATE VIRTUAL TABLE search USING fts5(email, content = customers);
        INSERT INTO search (search) VALUES ('rebuild')";
    let shop = Shop::on(Sqlite::with(objects), RULES).await;
    let before = std::fs::read(shop.app.path("shop.db")).unwrap();
    for from in ["contacts", "posing", "by_name", "search('zq7x')", "search_data"] {
        let forged = format!(
            "WITH \"dq: masks of x\" AS (SELECT * FROM {from}) SELECT * FROM \"dq: masks of x\""
        );
        for sql in [format!("SELECT * FROM {from}"), forged] {
            shop.analyst.query(&sql).await.error("permission_denied");
        }
    }
    for sql in ["SELECT shout FROM customers", "SELECT dq_pseudonym('email', 'a') FROM customers"] {
        shop.analyst.query(sql).await.error("query_error");
    }
    assert_no_fragment(
        &shop.analyst.query("SELECT * FROM customers, countries").await.ok().to_string(),
        "*",
    );
    assert_eq!(std::fs::read(shop.app.path("shop.db")).unwrap(), before);
}

#[tokio::test]
async fn neither_an_index_nor_a_key_gives_the_order_of_the_values() {
    let objects = "
        CREATE INDEX by_country ON customers (country, email);
        CREATE TABLE people (ssn INTEGER PRIMARY KEY, place);
        WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30) INSERT INTO people SELECT i, i FROM n";
    let rules = RULES.replace("masks = {", "masks = { 'main.people.ssn' = 'ssn',");
    let Shop { analyst, app: _app, .. } = Shop::on(Sqlite::with(objects), &rules).await;
    let in_order = async |sql: &str, key: &str| {
        analyst.query(sql).await.rows()
            == analyst.query(&format!("{sql} ORDER BY {key}")).await.rows()
    };
    assert!(in_order("SELECT id, email FROM customers", "id").await);
    assert!(in_order("SELECT id FROM customers WHERE country = 'FR'", "id").await);
    assert!(in_order("SELECT place FROM people", "ssn").await);
    assert!(!in_order("SELECT place FROM people", "place").await);
}

#[tokio::test]
async fn a_join_on_pseudonyms_does_not_compare_every_pair() {
    // Without statistics, SQLite plans for large tables.
    let shop = Shop::on(Sqlite(TABLES.replace("int PRIMARY", "INTEGER PRIMARY")), RULES).await;
    let sql = "SELECT count(*) FROM customers c, tickets t WHERE t.sender = c.email";
    let plan = shop.analyst.post("/v1/explain", json!({ "sql": sql })).await;
    assert!(plan.text.contains("AUTOMATIC"), "{}", plan.text);
    let sql = "SELECT email, card FROM customers WHERE id = 1";
    let plan = shop.analyst.post("/v1/explain", json!({ "sql": sql })).await;
    assert!(plan.text.contains("PRIMARY KEY"), "{}", plan.text);
}

#[tokio::test]
async fn an_unmasked_foreign_key_and_a_damaged_key_are_faults() {
    let database = Sqlite::with("CREATE TABLE mail (to_whom REFERENCES customers (email))");
    let app = database.source(Setup::new()).config(RULES).start().await;
    app.proxy(&["check"]).await.ends_with(1, "mask or hide mail.to_whom too");
    app.analyst().query("SELECT * FROM mail").await.error("forbidden");

    let shop = Shop::<Sqlite>::open().await;
    shop.app.write("masks.key", "damaged");
    shop.app.proxy(&["check"]).await.ends_with(1, "masks.key is not");
    shop.analyst.query("SELECT email FROM customers").await.error("unavailable");
}

#[tokio::test]
async fn no_entry_is_suggested_for_a_virtual_table() {
    let setup =
        Sqlite::with("CREATE VIRTUAL TABLE notes USING fts5(email, token)").source(Setup::new());
    setup.write_config();
    let printed = setup.proxy(&["masks", "suggest", "--source", "shop"]).await.ok();
    assert!(printed.contains("# notes.token looks sensitive"), "{printed}");
    let app = setup.config(super::reveal::block_of(&printed, "analyst")).init().await;
    app.proxy(&["check"]).await.ok();
}

#[tokio::test]
async fn a_mask_on_a_view_does_not_pass_while_its_table_is_open() {
    let views = "CREATE VIEW senders AS SELECT id, sender, sender AS author FROM tickets";
    for (column, status, said) in [
        ("sender", 1, "the role can read senders.sender through tickets"),
        ("author", 0, "tickets may show the values that are masked in senders"),
    ] {
        let rules = format!("masks = {{ 'senders.{column}' = 'email' }}");
        let app = Sqlite::with(views).source(Setup::new()).config(&rules).start().await;
        app.proxy(&["check"]).await.ends_with(status, said);
    }
}
