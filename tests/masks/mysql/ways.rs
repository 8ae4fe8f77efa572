//! A role that has any way to a protected value is refused, and `check` names the way.

use serde_json::json;

use super::MySql;
use crate::masks::{Fixture, RULES, Shop};
use crate::support::app::{Setup, TestApp};
use crate::support::mysql::Throwaway;
use crate::support::process::eventually;

/// SQL that opens a way, what `check` must then say, and SQL that closes the way again. `STORE` and
/// `VIEWS` stand for dq's databases.
#[rustfmt::skip]
const WAYS: &[(&str, &str, &str)] = &[
    ("GRANT SELECT (id) ON customers TO ANALYST", "through its grant of SELECT ON `SHOP`.`customers`",
        "REVOKE SELECT (id) ON customers FROM ANALYST"),
    ("GRANT SELECT ON `SHOP%`.* TO ANALYST", "SELECT ON `SHOP%`.*", "REVOKE SELECT ON `SHOP%`.* FROM ANALYST"),
    ("GRANT INSERT ON tickets TO ANALYST", "REVOKE INSERT ON `SHOP`.`tickets`", "REVOKE INSERT ON tickets FROM ANALYST"),
    ("GRANT FILE ON *.* TO ANALYST", "through FILE ON *.*", "REVOKE FILE ON *.* FROM ANALYST"),
    ("CREATE ROLE ANALYST_r; GRANT SELECT ON tickets TO ANALYST_r; GRANT ANALYST_r TO ANALYST",
        "grants of its own in place of", "DROP ROLE ANALYST_r"),
    ("GRANT SELECT ON mysql.* TO ANALYST", "REVOKE SELECT ON `mysql`.*", "REVOKE SELECT ON mysql.* FROM ANALYST"),
    ("GRANT SELECT ON STORE.pseudonym_key TO ANALYST", "the key of the pseudonyms",
        "REVOKE SELECT ON STORE.pseudonym_key FROM ANALYST"),
    ("CREATE VIEW v (a, b) AS SELECT id, concat('`it''s\\\\', email) FROM customers c; GRANT SELECT ON v TO ANALYST",
        "SHOP.customers.email through the view SHOP.v", "DROP VIEW v"),
    ("CREATE VIEW v AS SELECT t.id FROM tickets t JOIN (SELECT * FROM customers) c ON c.card > 5", "the view SHOP.v", "DROP VIEW v"),
    ("CREATE DATABASE SHOP_b; CREATE SQL SECURITY INVOKER VIEW SHOP_b.w AS SELECT id FROM customers WHERE email LIKE 'z%';
      CREATE VIEW v AS SELECT * FROM SHOP_b.w", "the view SHOP.v", "DROP VIEW v; DROP DATABASE SHOP_b"),
    ("CREATE VIEW v AS SELECT hex(inner_key) FROM STORE.pseudonym_key", "the key of the pseudonyms through the view", "DROP VIEW v"),
    ("CREATE TABLE mail (id int, to_whom varchar(80), FOREIGN KEY (to_whom) REFERENCES customers (email));
      GRANT SELECT (id) ON mail TO ANALYST",
        "a foreign key of SHOP.mail (to_whom)", "DROP TABLE mail"),
    ("CREATE TABLE people (mail varchar(80) PRIMARY KEY); INSERT INTO people SELECT DISTINCT sender FROM tickets;
      ALTER TABLE tickets ADD CONSTRAINT known FOREIGN KEY (sender) REFERENCES people (mail); GRANT SELECT ON people TO ANALYST",
        "mask or hide SHOP.people.mail too", "ALTER TABLE tickets DROP FOREIGN KEY known; DROP TABLE people"),
    ("ALTER TABLE customers DROP country, ADD country varchar(2) AS (right(card, 2))", "a generated column of SHOP.customers (country)",
        "ALTER TABLE customers DROP country, ADD country varchar(2)"),
    ("ALTER TABLE tickets DROP PRIMARY KEY, ADD PRIMARY KEY (sender, id)", "can follow an index",
        "ALTER TABLE tickets DROP PRIMARY KEY, ADD PRIMARY KEY (id)"),
    ("CREATE DATABASE SHOP_b; CREATE TABLE SHOP_b.tickets (sender text); GRANT SELECT ON SHOP_b.tickets TO ANALYST",
        "ambiguous: it can be SHOP.tickets.sender or SHOP_b.tickets.sender", "DROP DATABASE SHOP_b"),
    ("CREATE OR REPLACE VIEW VIEWS.tickets AS SELECT * FROM SHOP.tickets", "the view of SHOP.tickets does not match", "DO 0"),
];

async fn assert_refused(app: &TestApp, said: &str) {
    app.proxy(&["check"]).await.ends_with(1, said);
    let refusal = app.past_the_guard("shop", "analyst").run("SELECT 1").await.expect_err(said);
    assert_eq!(refusal.cause.as_deref(), Some("masks_not_in_force"), "{said}");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn each_way_to_a_value_is_a_fault() {
    let Shop { app, database, .. } = Shop::<MySql>::open().await;
    let store = database.database_with("pseudonym_key").await;
    let views = database.database_with("tickets").await;
    for (open, said, close) in WAYS {
        let [open, close] =
            [open, close].map(|it| it.replace("STORE", &store).replace("VIEWS", &views));
        app.past_the_guard("shop", "analyst").run("SELECT * FROM tickets").await.expect(&open);
        database.execute(&open).await;
        assert_refused(&app, &database.fill(said)).await;
        database.execute(&close).await;
    }
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_running_proxy_refuses_the_role_until_the_script_has_run_and_after_a_grant() {
    let database = MySql::create().await;
    let app = database.source(Setup::new()).config(RULES).start().await;
    let code = async |sql: &str| app.analyst().query(&database.fill(sql)).await.code();
    let (masked, real) = ("SELECT email FROM customers", "SELECT email FROM SHOP.customers");
    assert_eq!(code(masked).await, "forbidden");
    app.proxy(&["check"]).await.ends_with(1, "dq-proxy masks script");

    // The proxy's session was opened while the account could read the whole database.
    database.put_in_force(&app).await;
    assert_eq!([code(masked).await, code(real).await], ["ok", "permission_denied"]);
    database.execute("GRANT SELECT ON SHOP.* TO ANALYST").await;
    let is_refused = async || (code(masked).await == "forbidden").then_some(());
    eventually("the role is refused", is_refused).await;
    database.put_in_force(&app).await;
    assert_eq!([code(masked).await, code(real).await], ["ok", "permission_denied"]);

    // After an undo there is no delay at all.
    database.run_to_its_end(&MySql::script(&app, &["--undo"]).await).await;
    assert_eq!(code(real).await, "forbidden");
}

/// These grants would show in other tests' accounts, or cover their databases.
#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn grants_on_the_whole_server_and_to_other_grantees_count() {
    let throwaway = Throwaway::start(&[]);
    let database = MySql::on(throwaway.server()).await;
    let global = "CREATE TABLE notes (id int); GRANT SELECT ON *.* TO ANALYST";
    database.execute(global).await;
    let before = database.grants().await;
    let app = database.source(Setup::new()).config(RULES).start().await;
    let code = async |sql: &str| app.analyst().query(&database.fill(sql)).await.code();
    assert_eq!(code("SELECT 1").await, "forbidden");
    database.put_in_force(&app).await;
    assert_eq!(code("SELECT * FROM notes, customers").await, "ok");
    assert_eq!(code("SELECT * FROM SHOP.customers").await, "permission_denied");

    let is_mariadb = database.server.is_mariadb().await;
    let default = if is_mariadb { "FOR" } else { "TO" };
    let role = "CREATE ROLE reader; GRANT SELECT ON SHOP.* TO reader; GRANT reader TO ANALYST";
    database.execute(&format!("{role}; SET DEFAULT ROLE reader {default} ANALYST")).await;
    assert_refused(&app, "grants of its own in place of").await;
    database.execute("REVOKE SELECT ON SHOP.* FROM reader").await;
    app.proxy(&["check"]).await.ok();
    database.execute(&format!("SET DEFAULT ROLE NONE {default} ANALYST; DROP ROLE reader")).await;
    if is_mariadb {
        database.execute("GRANT SELECT (card) ON customers TO PUBLIC").await;
        assert_refused(&app, "FROM PUBLIC").await;
        database.execute("REVOKE SELECT (card) ON customers FROM PUBLIC").await;
    }
    database.run_to_its_end(&MySql::script(&app, &["--undo"]).await).await;
    assert_eq!(database.grants().await, before);
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn the_account_that_matches_is_masked_and_a_grant_of_its_namesake_counts() {
    let database = MySql::create().await;
    let local = "CREATE USER ANALYST@'127.0.0.%' IDENTIFIED BY 'ANALYST';
        GRANT SELECT ON SHOP.* TO ANALYST@'127.0.0.%'";
    database.execute(local).await;
    let before = database.grants().await;
    let Shop { app, analyst, database } = Shop::on(database, RULES).await;
    assert_eq!(database.grants().await, before);
    assert_refused(&app, "namesake on another host").await;
    database.execute("DROP USER ANALYST@'%'").await;
    analyst.query("SELECT email FROM customers").await.ok();
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn views_that_give_no_value_are_allowed_and_opaque_objects_are_a_warning() {
    let database = MySql::create().await;
    let objects = "
        CREATE TABLE staff (id int, email text);
        CREATE VIEW countries AS SELECT country, count(*) AS email, 'card' FROM customers GROUP BY 1;
        CREATE VIEW managers AS SELECT s.email FROM staff s JOIN customers c USING (id);
        CREATE VIEW contacts (number, contact) AS SELECT id, email FROM customers;
        CREATE VIEW contact_ids AS SELECT number FROM contacts;
        CREATE SQL SECURITY INVOKER VIEW as_caller AS SELECT email FROM customers;
        CREATE FUNCTION opaque() RETURNS int DETERMINISTIC RETURN 1;
        CREATE VIEW calls AS SELECT opaque() AS n; GRANT EXECUTE ON SHOP.* TO ANALYST";
    database.execute(objects).await;
    let rules = RULES.replace("masks = {", "masks = { 'contacts.contact' = 'email',");
    let Shop { app, analyst, database } = Shop::on(database, &rules).await;
    let checked = app.proxy(&["check"]).await;
    for object in ["SHOP.opaque", "SHOP.calls"] {
        checked.ends_with(0, &database.fill(&format!("masked or hidden values: {object}")));
    }
    let joined = "SELECT count(*) FROM contacts JOIN customers ON contact = email";
    assert_eq!(analyst.query(joined).await.rows(), json!([["3"]]));
    let reads = app.auditor().finished(1).await[0]["reads"].take();
    let table = database.fill("SHOP.contacts");
    assert_eq!(reads[0], json!({ "table": table, "columns": ["contact"], "masked": ["contact"] }));
    analyst.query("SELECT * FROM countries, managers, contact_ids, calls").await.ok();
    assert_ne!(analyst.query("SELECT * FROM as_caller").await.code(), "ok");
}
