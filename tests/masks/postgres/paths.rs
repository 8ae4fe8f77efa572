//! A role that has any way to a protected value is refused, and `check` names the way.

use serde_json::json;

use super::Postgres;
use crate::masks::{Fixture, RULES, Shop};
use crate::support::app::Setup;
use crate::support::process::eventually;

/// SQL that opens a way, what `check` must then say, and SQL that closes the way again.
#[rustfmt::skip]
const PATHS: &[(&str, &str, &str)] = &[
    ("GRANT SELECT (email) ON customers TO ANALYST", "public.customers.email through its grant",
        "REVOKE SELECT (email) ON customers FROM ANALYST"),
    ("GRANT SELECT (password_hash) ON customers TO PUBLIC", "FROM PUBLIC", "REVOKE SELECT ON customers FROM PUBLIC"),
    ("GRANT pg_read_all_data TO ANALYST", "the rights of pg_read_all_data", "REVOKE pg_read_all_data FROM ANALYST"),
    ("ALTER ROLE ANALYST NOINHERIT; CREATE ROLE ANALYST_other ROLE ANALYST; GRANT SELECT ON tickets TO ANALYST_other",
        "_other on public.tickets", "DROP OWNED BY ANALYST_other; DROP ROLE ANALYST_other"),
    ("GRANT pg_read_server_files TO ANALYST", "pg_read_server_files", "REVOKE pg_read_server_files FROM ANALYST"),
    ("GRANT SELECT ON dq_masks.key TO ANALYST", "the key of the pseudonyms", "REVOKE ALL ON dq_masks.key FROM ANALYST"),
    ("CREATE VIEW v AS SELECT id, email AS contact FROM customers; GRANT SELECT ON v TO ANALYST",
        "mask or hide public.v.contact too", "DROP VIEW v"),
    ("CREATE VIEW v AS SELECT id, to_jsonb(c) FROM customers c; GRANT SELECT ON v TO ANALYST", "the view public.v", "DROP VIEW v"),
    ("CREATE VIEW v AS SELECT k, j::text FROM (customers CROSS JOIN (SELECT 1 AS k) one) j; GRANT SELECT ON v TO ANALYST",
        "the view public.v", "DROP VIEW v"),
    ("CREATE VIEW v AS SELECT email, upper(email) AS shout FROM customers; GRANT SELECT (shout) ON v TO ANALYST",
        "the view public.v", "DROP VIEW v"),
    ("CREATE VIEW v AS SELECT id FROM customers WHERE email LIKE 'z%'; CREATE MATERIALIZED VIEW w AS TABLE v;
      GRANT SELECT ON w TO ANALYST", "the view public.w", "DROP VIEW v CASCADE"),
    ("CREATE VIEW v AS SELECT DISTINCT email FROM customers; GRANT SELECT ON v TO ANALYST",
        "remedy: REVOKE SELECT ON public.v", "DROP VIEW v"),
    ("REVOKE USAGE ON SCHEMA public FROM PUBLIC", "the view of public.tickets does not match",
        "GRANT USAGE ON SCHEMA public TO PUBLIC"),
    ("CREATE TABLE old () INHERITS (customers); GRANT SELECT ON old TO ANALYST", "child table public.old", "DROP TABLE old"),
    ("CREATE TABLE people (email varchar(80)); ALTER TABLE customers INHERIT people; GRANT SELECT ON people TO ANALYST",
        "the parent table public.people", "ALTER TABLE customers NO INHERIT people; DROP TABLE people"),
    ("CREATE TABLE mail (to_whom varchar(80) REFERENCES customers (email)); GRANT SELECT ON mail TO ANALYST",
        "a foreign key of public.mail (to_whom)", "DROP TABLE mail"),
    ("ALTER TABLE customers ADD last4 bigint GENERATED ALWAYS AS (card % 10000) STORED; GRANT SELECT (last4) ON customers TO ANALYST",
        "a generated column of public.customers (last4)", "ALTER TABLE customers DROP last4"),
    ("CREATE FUNCTION f() RETURNS text SECURITY DEFINER RETURN (SELECT max(sender) FROM tickets)", "the function f()",
        "DROP FUNCTION f"),
    ("CREATE SCHEMA archive; CREATE TABLE archive.tickets (sender text)",
        "ambiguous: it can be archive.tickets.sender or public.tickets.sender", "DROP SCHEMA archive CASCADE"),
    ("CREATE OR REPLACE VIEW dq_ANALYST_public.tickets AS SELECT id, customer_id, sender::text FROM tickets",
        "the view of public.tickets does not match", ""),
];

#[tokio::test]
async fn each_way_to_a_value_is_a_fault() {
    let Shop { app, database, .. } = Shop::<Postgres>::open().await;
    for (open, said, close) in PATHS {
        app.past_the_guard("shop", "analyst").run("TABLE tickets").await.expect(open);
        database.execute(open).await;
        app.proxy(&["check"]).await.ends_with(1, said);
        let refusal = app.past_the_guard("shop", "analyst").run("SELECT 1").await.expect_err(open);
        assert_eq!(refusal.cause.as_deref(), Some("masks_not_in_force"), "{open}");
        database.execute(close).await;
    }
}

#[tokio::test]
async fn a_running_proxy_refuses_the_role_until_the_script_has_run_and_after_a_grant() {
    let database = Postgres::create().await;
    let app = database.source(Setup::new()).config(RULES).start().await;
    let code = async || app.analyst().query("SELECT email FROM customers").await.code();
    assert_eq!(code().await, "forbidden");
    app.proxy(&["check"]).await.ends_with(1, "dq-proxy masks script");
    assert_eq!(app.auditor().logged("outcome=refused").await[0]["tables"], json!(["customers"]));

    database.put_in_force(&app).await;
    assert_eq!(code().await, "ok");
    database.execute("GRANT SELECT ON customers TO ANALYST").await;
    eventually("the role is refused", async || (code().await == "forbidden").then_some(())).await;
    assert!(app.daemon.output().contains("through its grant on public.customers"));
    database.put_in_force(&app).await;
    assert_eq!(code().await, "ok");

    // After an undo there is no delay at all.
    database.execute(&Postgres::script(&app, &["--undo"]).await).await;
    assert_eq!(code().await, "forbidden");
}

#[tokio::test]
async fn views_that_give_no_value_are_allowed_and_opaque_objects_are_a_warning() {
    let database = Postgres::create().await;
    let objects = "
        CREATE VIEW countries AS SELECT country, count(*) FROM customers GROUP BY 1;
        CREATE VIEW contacts AS SELECT id, email AS contact FROM customers;
        CREATE VIEW contact_ids AS SELECT id FROM contacts;
        CREATE VIEW as_caller WITH (security_invoker) AS SELECT email FROM customers;
        CREATE FUNCTION opaque() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1';
        GRANT SELECT ON countries, contacts, contact_ids, as_caller TO ANALYST";
    database.execute(objects).await;
    let rules = RULES.replace("masks = {", "masks = { 'contacts.contact' = 'email',");
    let Shop { app, analyst, database: _database } = Shop::on(database, &rules).await;
    app.proxy(&["check"]).await.ends_with(0, "could give masked or hidden values: opaque()");
    let joined = "SELECT count(*) FROM contacts JOIN customers ON contact = email";
    assert_eq!(analyst.query(joined).await.rows(), json!([["3"]]));
    analyst.assert_runs("TABLE countries\nTABLE contact_ids").await;
    analyst.query("TABLE as_caller").await.error("permission_denied");
}

#[tokio::test]
async fn no_index_gives_the_order_of_the_values() {
    let database = Postgres::create().await;
    let alter = format!("ALTER ROLE {} SET", database.analyst);
    database
        .execute(&format!("{alter} enable_seqscan = off; {alter} enable_bitmapscan = off"))
        .await;
    let Shop { app, analyst, database } = Shop::on(database, RULES).await;
    let by_id = analyst.query("SELECT email FROM customers ORDER BY id").await.rows();
    assert_eq!(analyst.query("SELECT email FROM customers").await.rows(), by_id);

    let index = "UPDATE customers SET country = 'DE'; CREATE INDEX ON customers (country, email)";
    database.execute(&format!("{index}; ALTER ROLE ANALYST RESET enable_bitmapscan")).await;
    let analyst = app.serve().await;
    for table in ["customers", "public.customers"] {
        let sql = format!("SELECT id FROM {table} WHERE country = 'DE'");
        assert_eq!(analyst.analyst().query(&sql).await.rows(), json!([["1"], ["2"], ["3"], ["4"]]));
    }
}

#[tokio::test]
async fn a_masked_view_is_not_read_in_the_order_of_an_index() {
    let database = Postgres::create().await;
    let objects = "
        CREATE VIEW contacts AS SELECT email AS contact FROM customers; GRANT SELECT ON contacts TO ANALYST;
        ALTER ROLE ANALYST SET enable_seqscan = off; ALTER ROLE ANALYST SET enable_bitmapscan = off";
    database.execute(objects).await;
    let rules = RULES.replace("masks = {", "masks = { 'contacts.contact' = 'email',");
    let shop = Shop::on(database, &rules).await;
    let by_id = shop.analyst.query("SELECT email FROM customers ORDER BY id").await.rows();
    assert_eq!(shop.analyst.query("TABLE contacts").await.rows(), by_id);
}

#[tokio::test]
async fn storage_that_follows_a_protected_column_is_a_warning() {
    let database = Postgres::create().await;
    let objects = "
        CREATE INDEX by_card ON customers (country, card); CLUSTER customers USING customers_email_key;
        CREATE TABLE people (born date) PARTITION BY RANGE (born)";
    database.execute(objects).await;
    let rules = RULES.replace("masks = {", "masks = { 'people.born' = 'born',");
    let shop = Shop::on(database, &rules).await;
    let report = shop.app.proxy(&["check"]).await.ok();
    for warning in [
        "by_card can show a query how public.customers.card sorts",
        "stored in the order of public.customers.email",
        "narrows down its public.people.born",
    ] {
        assert!(report.contains(warning), "{report}");
    }
}

#[tokio::test]
async fn the_script_is_the_remedy_for_a_table_that_lost_its_last_mask() {
    let Shop { app, database, .. } = Shop::<Postgres>::open().await;
    let config = std::fs::read_to_string(app.path("dq.toml")).unwrap();
    app.write("dq.toml", config.replace(r#""tickets.sender" = "email","#, ""));
    app.proxy(&["check"]).await.ends_with(1, "tickets is left from masks that were removed");
    database.put_in_force(&app).await;
    app.proxy(&["check"]).await.ok();
}

#[tokio::test]
async fn a_masked_view_that_sorts_by_the_values_is_a_fault() {
    let database = Postgres::create().await;
    let view =
        "CREATE VIEW v AS SELECT DISTINCT email FROM customers; GRANT SELECT ON v TO ANALYST";
    database.execute(view).await;
    let shop =
        Shop::on(database, &RULES.replace("masks = {", "masks = { 'v.email' = 'email',")).await;
    shop.app.proxy(&["check"]).await.ends_with(1, "the masked view public.v may sort or filter");
}
