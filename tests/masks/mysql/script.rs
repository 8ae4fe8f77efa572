//! What `dq-proxy masks script` does to a server.

use serde_json::json;

use super::MySql;
use crate::masks::{Fixture, RULES, Shop};
use crate::support::app::Setup;

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn an_undo_restores_the_grants_and_a_saved_script_fits_a_migrated_table() {
    let database = MySql::create().await;
    let more = "CREATE TABLE notes (id int); GRANT SELECT (id) ON notes TO ANALYST;
        GRANT SELECT (id) ON customers TO ANALYST; GRANT SELECT ON tickets TO ANALYST";
    database.execute(more).await;
    let before = database.grants().await;
    let Shop { app, analyst, database } = Shop::on(database, RULES).await;
    let (apply, undo) = (MySql::script(&app, &[]).await, MySql::script(&app, &["--undo"]).await);
    let tickets = analyst.query("SELECT * FROM tickets ORDER BY id").await.rows();

    let migration =
        "ALTER TABLE customers DROP country, ADD city text; CREATE TABLE later (id int)";
    database.execute(migration).await;
    let broken = analyst.query("SELECT email FROM customers").await;
    assert!(broken.text.contains("`dq-proxy masks script` again"), "{}", broken.text);
    database.run_to_its_end(&apply).await;
    assert_eq!(analyst.query("SELECT * FROM tickets ORDER BY id").await.rows(), tickets);
    analyst.query("SELECT city FROM customers, later").await.ok();

    assert_eq!(database.run_to_its_end(&undo.repeat(2)).await, "");
    assert_eq!(database.grants().await, before);
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn what_was_revoked_meanwhile_is_not_granted_again() {
    let database = MySql::create().await;
    database.execute("CREATE TABLE notes (id int); CREATE TABLE salaries (id int)").await;
    let Shop { app, analyst, database } = Shop::on(database, RULES).await;
    let views = database.database_with("tickets").await;
    let revoke =
        "REVOKE SELECT ON salaries FROM ANALYST; REVOKE SELECT ON VIEWS.tickets FROM ANALYST";
    database.execute(&revoke.replace("VIEWS", &views)).await;
    let said = database.run_to_its_end(&MySql::script(&app, &[]).await).await;
    assert!(said.contains(&database.fill("does not get back SELECT ON `SHOP`.*")), "{said}");
    analyst.query("SELECT email FROM customers, notes").await.ok();
    for table in ["salaries", "tickets"] {
        analyst.query(&format!("SELECT 1 FROM {table}")).await.error("permission_denied");
    }
    database.run_to_its_end(&MySql::script(&app, &["--undo"]).await).await;
    let grants = format!("{:?}", database.grants().await);
    let has = ["customers", "notes", "salaries", "tickets", "`.*"].map(|it| grants.contains(it));
    assert_eq!(has, [true, true, false, false, false], "{grants}");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_script_that_stops_leaves_the_role_refused_and_can_be_undone() {
    let database = MySql::create().await;
    let before = database.grants().await;
    let Shop { app, database, .. } = Shop::on(database, RULES).await;
    let (apply, undo) = (MySql::script(&app, &[]).await, MySql::script(&app, &["--undo"]).await);
    for last in (1..).step_by(5) {
        let stop = format!(
            "EXECUTE step; SET @done = IFNULL(@done, 0) + 1; IF @done = {last} THEN SIGNAL SQLSTATE '45000'; END IF;"
        );
        if !database.run(&apply.replace("EXECUTE step;", &stop)).await.stderr.contains("45000") {
            return assert!(last > 20);
        }
        let read = app.past_the_guard("shop", "analyst").run("SELECT email FROM customers").await;
        assert!(!format!("{read:?}").contains("zq7x"), "{last}");
        database.run_to_its_end(&undo).await;
        assert_eq!(database.grants().await, before, "{last}");
        database.run_to_its_end(&apply).await;
    }
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_column_that_the_account_cannot_see_is_checked_by_the_script() {
    let database = MySql::create().await;
    let by_column =
        "REVOKE ALL ON SHOP.* FROM ANALYST; GRANT SELECT (id, email) ON customers TO ANALYST";
    database.execute(by_column).await;
    let before = database.grants().await;
    let misspelled = database.source(Setup::new()).config(&RULES.replace("_hash", "_hsah"));
    let misspelled = misspelled.init().await;
    misspelled.proxy(&["check"]).await.ends_with(1, "customers.password_hsah in `hidden_columns`");
    let ran = database.run(&MySql::script(&misspelled, &[]).await).await;
    assert!(ran.stderr.contains("customers.password_hsah: correct dq.toml"), "{ran}");
    assert_eq!(database.grants().await, before);

    let Shop { app, analyst, database: _database } = Shop::on(database, RULES).await;
    app.proxy(&["check"]).await.ok();
    let reply = analyst.query("SELECT * FROM customers WHERE id = 4").await;
    assert_eq!(reply.rows(), json!([["4", null]]));
    analyst.query("SELECT * FROM tickets").await.error("permission_denied");
    let script = misspelled.proxy(&["masks", "script", "--source", "shop"]).await;
    script.ends_with(1, "is not a column of this database");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_pseudonym_is_the_hmac_of_the_domain_and_the_value_and_the_key_shows_nowhere() {
    let Shop { analyst, database, app } = Shop::<MySql>::open().await;
    let table = database.database_with("pseudonym_key").await + ".pseudonym_key";
    let padded = database.server.value(&format!("SELECT hex(inner_key) FROM {table}")).await;
    let key: Vec<_> = hex::decode(&padded).unwrap().iter().map(|byte| byte ^ 0x36).collect();
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &key);
    let hash = hex::encode(aws_lc_rs::hmac::sign(&key, "email:zq7x.zoë@secret.test".as_bytes()));
    let rows = analyst.query("SELECT email FROM customers WHERE id = 2").await.rows();
    assert_eq!(rows, json!([[format!("email_{}", &hash[..16])]]));
    analyst.query(&format!("SELECT * FROM {table}")).await.error("permission_denied");

    let overflow = analyst.query("SELECT ~0 + length(email) FROM customers WHERE id = 1").await;
    assert!(overflow.text.contains("sha2("), "{}", overflow.text);
    // The padding follows the key, as text or in hex.
    for text in [overflow.text, MySql::script(&app, &[]).await] {
        assert!(!text.contains("66666666") && !text.contains("36363636"), "{text}");
    }
}
