//! How a masked role's queries name tables, and what they get.

use serde_json::json;

use super::MySql;
use crate::masks::{Fixture, RULES, Shop};

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_table_has_its_usual_name_wherever_it_stands() {
    let Shop { app, analyst, database } = Shop::<MySql>::open().await;
    let clear = app.agent("shop", "clear");
    for sql in [
        "SELECT customers.id, 'customers' AS customers FROM`customers`/* customers */ORDER BY 1",
        "SELECT (SELECT max(id) FROM customers), count(*) FROM (tickets, customers c)",
        "WITH customers AS (SELECT id + 10 AS id FROM customers) SELECT max(id) FROM customers",
        "WITH tickets AS (SELECT 7 AS id) SELECT * FROM (WITH x AS (SELECT 1) SELECT id FROM tickets) y",
        "SELECT 'é', id FROM customers WHERE id IN (SELECT customer_id FROM tickets) ORDER BY id",
        "SELECT id FROM customers WHERE id = 1 GROUP BY id WITH CUBE",
        "SELECT idd FROM customers",
    ] {
        let [masked, real] = [&analyst, &clear].map(async |it| it.dq(&["query", sql]).await);
        let (masked, real) = (masked.await, real.await);
        assert_eq!((masked.status, &masked.stdout), (real.status, &real.stdout), "{sql}: {masked}");
        assert!(!masked.stderr.contains("dq_masks"), "{masked}");
    }
    let real = analyst.query(&database.fill("SELECT id FROM SHOP.customers")).await;
    assert!(real.error("permission_denied").hint.unwrap().contains("write customers in its place"));
    let plan = analyst.dq(&["explain", "SELECT id FROM customers"]).await;
    assert!(plan.stderr.contains("no plan for a table with masked or hidden columns"), "{plan}");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn an_untidy_table_in_another_database_is_masked_under_its_own_name() {
    let database = MySql::create().await;
    let schema = "CREATE DATABASE `SHOP_C'R.M` CHARACTER SET latin1;
        CREATE TABLE `SHOP_C'R.M`.`Élèves ``//` (
            id int PRIMARY KEY, `E-mail?` char(40) COMMENT 'Where we write', wide varchar(40) CHARACTER SET utf16,
            plain varchar(40) COLLATE utf8mb4_unicode_ci, born timestamp NULL, photo blob, KEY (`E-mail?`)
        ) COMMENT 'Pupils';
        INSERT INTO `SHOP_C'R.M`.`Élèves ``//` VALUES (1, 'zq7x.zoë@secret.test', 'zq7x.zoë@secret.test', 'ë', now(), 0xFF);
        GRANT SELECT ON `SHOP\\_C%`.* TO ANALYST";
    database.execute(schema).await;
    let masks = ["e-mail?\" = 'email'", "wide\" = 'email'", "born\" = 'born'", "photo\" = 'photo'"];
    let masks = masks.map(|it| format!("\"Élèves //.{it},")).concat();
    let rules = RULES.replace("masks = {", &format!("masks = {{ {masks}"));
    let Shop { app, analyst, database } = Shop::on(database, &rules).await;
    app.proxy(&["check"]).await.ok();

    let table = analyst.get("/v1/schema?search=write").await.ok()["tables"][0].take();
    let name = database.fill("`SHOP_C'R.M`.`Élèves ``//`");
    assert_eq!(
        [&table["name"], &table["comment"], &table["columns"][1]["mask"], &table["primary_key"][0]],
        [&name, "Pupils", "email", "id"]
    );
    let sql = format!(
        "SELECT c.id, left(born, 5), left({name}.photo, 6), plain = wide, wide = 'ë' FROM {name}
         JOIN customers c ON c.email = `E-mail?` AND c.email = wide"
    );
    assert_eq!(analyst.query(&sql).await.rows(), json!([["2", "born_", "photo_", "0", "0"]]));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn no_index_gives_the_order_of_the_values() {
    let database = MySql::create().await;
    let tables = "CREATE TABLE members (email varchar(80) PRIMARY KEY, place int);
        INSERT INTO members WITH RECURSIVE s (n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM s WHERE n < 40)
        SELECT concat('m', n), n FROM s;
        CREATE VIEW roster AS SELECT email, place FROM members";
    database.execute(tables).await;
    let rules = RULES
        .replace("masks = {", "masks = { 'members.email' = 'email', 'roster.email' = 'email',");
    let Shop { app, analyst, database: _database } = Shop::on(database, &rules).await;
    for sql in ["SELECT id FROM customers", "SELECT place FROM members", "SELECT place FROM roster"]
    {
        let by_value =
            app.agent("shop", "clear").query(&format!("{sql} ORDER BY email")).await.rows();
        assert_eq!(app.agent("shop", "clear").query(sql).await.rows(), by_value);
        assert_ne!(analyst.query(sql).await.rows(), by_value);
    }
}
