//! `dq-proxy masks suggest` on a schema with views, keys and names that mislead.

use super::Postgres;
use crate::masks::Fixture;
use crate::masks::reveal::{asking, block_of};
use crate::support::app::Setup;

const SCHEMA: &str = r#"
CREATE TABLE "User" (
    "emailAddress" text PRIMARY KEY, name text, "DOB" date, tel_no bigint, "lastLoginIP" inet,
    firstname text, address_line_2 text, "APIKey" text, pwd_hash bytea, "we""ird.é_phone" text,
    email_verified boolean, ip_count int, email_sent_at date, address_id int, token_type text,
    last_login text, is_mobile text, mail int, sort_key text,
    folded text GENERATED ALWAYS AS (lower("emailAddress")) STORED
);
CREATE TABLE product (name text, owner text REFERENCES "User", ip_address text);
CREATE TABLE logins (username text REFERENCES "User");
CREATE VIEW reach AS SELECT id, email AS contact FROM customers;
CREATE VIEW labels AS SELECT id, email || country AS label FROM customers;
CREATE VIEW own WITH (security_invoker) AS SELECT email FROM customers;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO ANALYST;
CREATE SCHEMA archive; CREATE TABLE archive.customers (email text)"#;

#[tokio::test]
async fn what_is_suggested_for_an_untidy_schema_passes_the_check() {
    let database = Postgres::create().await;
    database.execute(SCHEMA).await;
    let setup = database.source(Setup::new());
    setup.write_config();
    let printed = setup.proxy(&["masks", "suggest", "--source", "shop"]).await.ok();
    insta::assert_snapshot!(printed);

    let user = database.revealing_login().await.unwrap();
    let reveal = format!(
        "[sources.shop.reveal]\nwho = [{{ issuer = 'test', group = 'support' }}]\n\
         user = '{user}'\npassword_command = 'echo {user}'"
    );
    let app = setup.config(block_of(&printed, "analyst")).config(&reveal).start().await;
    database.put_in_force(&app).await;
    app.proxy(&["check"]).await.ok();
    app.analyst().query("SELECT label FROM labels").await.error("permission_denied");
    let sql = "SELECT contact FROM reach JOIN tickets ON contact = sender LIMIT 1";
    let contact = app.analyst().query(sql).await.rows()[0].take();
    assert!(app.revealer().post("/v1/reveal", asking(contact)).await.text.contains("zq7x"));
}
