//! What `dq-proxy masks script` does to a database.

use serde_json::json;

use super::Postgres;
use crate::masks::{Fixture, RULES, Shop};
use crate::support::app::Setup;

const GRANTS: &str = "SELECT relname, relacl::text, (
        SELECT string_agg(attname || attacl::text, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid
    ) FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1";

#[tokio::test]
async fn a_migration_fits_between_an_undo_and_a_saved_script() {
    let database = Postgres::create().await;
    let restrict =
        "REVOKE SELECT ON tickets FROM ANALYST; GRANT SELECT (id, sender) ON tickets TO ANALYST;
                    REVOKE SELECT ON customers FROM ANALYST; GRANT SELECT ON customers TO ANALYST";
    database.execute(restrict).await;
    let before = database.execute(GRANTS).await;
    let Shop { app, analyst, database } = Shop::on(database, RULES).await;
    let (apply, undo) =
        (Postgres::script(&app, &[]).await, Postgres::script(&app, &["--undo"]).await);
    let tickets = analyst.query("SELECT * FROM tickets ORDER BY id").await.rows();
    assert_eq!(tickets[0].as_array().unwrap().len(), 2);

    database.execute(&undo.repeat(2)).await;
    assert_eq!(database.execute(GRANTS).await, before);
    assert!(
        database
            .execute("SELECT FROM pg_roles WHERE rolname = 'dq_masks_ANALYST'")
            .await
            .is_empty()
    );
    let migration = "ALTER TABLE customers DROP country, ADD city text, ALTER email TYPE text";
    database.execute(&format!("{migration}; {apply}{apply}")).await;
    assert_eq!(analyst.query("SELECT * FROM tickets ORDER BY id").await.rows(), tickets);
    analyst.query("SELECT city FROM customers").await.ok();
}

#[tokio::test]
async fn a_table_that_was_revoked_meanwhile_is_not_granted_again() {
    let Shop { app, analyst, database } = Shop::<Postgres>::open().await;
    let revoke =
        "REVOKE SELECT ON tickets FROM ANALYST; REVOKE SELECT (country) ON customers FROM ANALYST";
    database.execute(revoke).await;
    analyst.query("SELECT sender FROM tickets").await.error("permission_denied");
    database.put_in_force(&app).await;
    analyst.query("SELECT sender FROM tickets").await.error("permission_denied");
    analyst.query("SELECT country FROM customers").await.error("query_error");
    analyst.query("SELECT email FROM customers").await.ok();
}

#[tokio::test]
async fn a_table_that_another_has_replaced_does_not_become_readable() {
    let Shop { app, analyst, database } = Shop::<Postgres>::open().await;
    database.execute("ALTER TABLE tickets RENAME TO old; CREATE TABLE tickets (LIKE old)").await;
    let script = app.write("masks.sql", Postgres::script(&app, &[]).await);
    let run = database.database.psql(script.to_str().unwrap(), &["-v", "ON_ERROR_STOP=1"]).await;
    run.ends_with(3, "public.old was masked as public.tickets");
    database.execute("REVOKE SELECT ON old FROM ANALYST").await;
    database.put_in_force(&app).await;
    analyst.query("SELECT sender FROM old").await.error("permission_denied");
}

#[tokio::test]
async fn an_owner_who_is_no_superuser_masks_an_untidy_schema() {
    let database = Postgres::create().await;
    let owner = database.database.create_role("CREATEROLE").await;
    let schema = format!(
        r#"GRANT CREATE ON DATABASE {name} TO {owner}; CREATE EXTENSION citext; SET ROLE {owner};
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ANALYST;
        CREATE SCHEMA "C.R'M"; GRANT USAGE ON SCHEMA "C.R'M" TO ANALYST;
        CREATE TABLE "C.R'M"."Élèves $$" (id int, "E-mail" citext, born timestamptz, team text) PARTITION BY LIST (team);
        CREATE TABLE "C.R'M".rest PARTITION OF "C.R'M"."Élèves $$" DEFAULT;
        INSERT INTO "C.R'M".rest VALUES (1, 'a@b.c', now(), 'north'), (2, 'd@e.f', NULL, 'south');
        ALTER TABLE "C.R'M"."Élèves $$" ENABLE ROW LEVEL SECURITY;
        CREATE POLICY north ON "C.R'M"."Élèves $$" TO ANALYST USING (team = 'north');
        COMMENT ON COLUMN "C.R'M"."Élèves $$"."E-mail" IS 'Where we write'"#,
        name = database.database.name
    );
    database.execute(&schema).await;
    let rules =
        r#"masks = { 'Élèves $$.e-mail' = 'email', "\"C.R'M\".\"Élèves $$\".born" = 'born' }"#;
    let app = database.source(Setup::new()).config(rules).start().await;
    let script = Postgres::script(&app, &[]).await;
    database.execute(&format!("SET SESSION AUTHORIZATION {owner}; {script}{script}")).await;
    app.proxy(&["check"]).await.ok();

    let table = app.analyst().get("/v1/schema?search=write").await.ok()["tables"][0].take();
    assert_eq!(
        (&table["kind"], &table["columns"][1]["mask"]),
        (&json!("partitioned_table"), &json!("email"))
    );
    let view = table["name"].as_str().unwrap();
    let rows = app.analyst().query(&format!("SELECT id, left(born, 5) FROM {view}")).await.rows();
    assert_eq!(rows, json!([["1", "born_"]]));
    let real = app.analyst().query(r#"SELECT * FROM "C.R'M"."Élèves $$""#).await;
    assert!(real.error("permission_denied").hint.unwrap().contains(view), "{}", real.text);
    app.analyst().query(r#"SELECT born FROM "C.R'M".rest"#).await.error("permission_denied");
}

#[tokio::test]
async fn a_pseudonym_is_the_hmac_of_the_domain_and_the_value() {
    let Shop { analyst, database, app } = Shop::<Postgres>::open().await;
    let padded = database.database.value("SELECT encode(inner_key, 'hex') FROM dq_masks.key").await;
    assert!(!Postgres::script(&app, &[]).await.contains(&padded[..16]));
    let key: Vec<_> = hex::decode(padded).unwrap().iter().map(|byte| byte ^ 0x36).collect();
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &key);
    let hash = hex::encode(aws_lc_rs::hmac::sign(&key, "email:zq7x.zoë@secret.test".as_bytes()));
    let rows = analyst.query("SELECT email FROM customers WHERE id = 2").await.rows();
    assert_eq!(rows, json!([[format!("email_{}", &hash[..16])]]));
    analyst.query("TABLE dq_masks.key").await.error("permission_denied");
}
