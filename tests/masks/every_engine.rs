//! What an agent can do with masked columns, and what it is told.

use dq_api::masks::Pseudonym;
use serde_json::{Value, json};

use super::{Fixture, RULES, Shop, assert_no_fragment};
use crate::support::app::Setup;

pub async fn an_agent_counts_groups_joins_and_filters_on_pseudonyms<F: Fixture>() {
    let Shop { app, analyst, database } = Shop::<F>::open().await;
    let all = "SELECT * FROM customers ORDER BY id";
    let rows = analyst.query(all).await.rows();
    let domain =
        |cell: &Value| cell.as_str().unwrap().parse::<Pseudonym>().unwrap().domain().clone();
    assert_eq!([domain(&rows[0][2]).as_str(), domain(&rows[0][3]).as_str()], ["email", "card"]);
    assert_eq!(rows[3], json!(["4", "FR", null, null]));
    assert_ne!(rows[0][2], rows[1][2]);

    let ranked = "SELECT c.email, count(*) FROM customers c JOIN tickets t ON t.sender = c.email \
                  GROUP BY c.email HAVING count(c.email) > 0 ORDER BY 2 DESC";
    let reply = analyst.query(ranked).await.ok();
    assert_eq!(reply["rows"], json!([[rows[1][2], "2"], [rows[2][2], "1"]]));
    assert_eq!(reply.get("notes"), None);
    let sql = format!("SELECT id FROM customers WHERE email = {}", F::PLACEHOLDER);
    let reply = analyst.post("/v1/query", json!({ "sql": sql, "params": [rows[2][2]] })).await.ok();
    assert_eq!((&reply["rows"], reply.get("notes")), (&json!([["3"]]), None));
    assert_ne!(analyst.query("SELECT password_hash FROM customers").await.code(), "ok");

    let clear = app.agent("shop", "clear").query(all).await.rows();
    assert_eq!(clear[0][2], "zq7x.mia@secret.test");
    database.put_in_force(&app).await;
    assert_eq!(app.serve().await.analyst().query(all).await.rows(), rows);
    app.proxy(&["check"]).await.ok();
}

pub async fn the_schema_marks_masked_columns_and_keeps_the_keys<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let listing = shop.analyst.dq(&["schema"]).await.ok();
    let tables: Vec<_> = listing.lines().skip(2).map(|it| it.split([' ', ':']).next()).collect();
    assert_eq!(tables, [Some("customers"), Some("tickets")], "{listing}");
    for part in
        ["\nmasked(D): ", "int PK", "email masked(email), card masked(card)\n", "->customers.id"]
    {
        assert!(listing.contains(part), "{part}: {listing}");
    }
    let details = shop.analyst.dq(&["schema", "customers"]).await.ok();
    assert!(details.contains("referenced by tickets.customer_id"), "{details}");
    assert!(details.contains("customers ~4 rows") && !details.contains("password"), "{details}");
    let values =
        shop.analyst.dq(&["schema", "customers", "--values", "--format", "json"]).await.ok();
    assert!(values.contains("'DE'") && values.contains("'email_"), "{values}");
    assert_no_fragment(&(listing + &details + &values), "the schema");
    assert!(!shop.app.agent("shop", "clear").dq(&["schema"]).await.ok().contains("mask"));
}

pub async fn a_comparison_with_a_plain_value_gets_a_note<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    for condition in [
        "email = 'zq7x.mia@secret.test'",
        "'zq7x.mia@secret.test' = c.email",
        "lower(c.email) LIKE '%@secret.test'",
        "email IN ('a', 'b')",
        "email = card",
    ] {
        let sql = format!("SELECT id FROM customers c WHERE {condition}");
        let ran = shop.analyst.dq(&["query", &sql]).await;
        ran.ends_with(0, " is masked: it holds only pseudonyms");
        assert!(!ran.stderr.contains("--values"), "{ran}");
        assert_eq!(ran.stdout, "id\n");
    }
    let sql = format!("SELECT id FROM customers WHERE email = {}", F::PLACEHOLDER);
    let ran = shop.analyst.dq(&["query", &sql, "--param", "zq7x.mia@secret.test"]).await;
    ran.ends_with(0, "`dqctl pseudonym VALUE --domain email`");
    let ran = shop.analyst.dq(&["query", "SELECT id FROM customers WHERE card = 41"]).await;
    assert!(ran.stderr.contains("customers.card is masked"), "{ran}");
}

pub async fn a_misspelled_column_stops_the_role<F: Fixture>() {
    let database = F::create().await;
    let rules = RULES.replace("tickets.sender", "tickets.sendr");
    let app = database.source(Setup::new()).config(&rules).start().await;
    app.proxy(&["check"]).await.ends_with(1, "tickets.sendr in `masks` is not a column");
    let error = app.analyst().query("SELECT sender FROM tickets").await.error("forbidden");
    assert_eq!(error.cause.as_deref(), Some("masks_not_in_force"));
    app.analyst().get("/v1/schema").await.error("forbidden");
    app.agent("shop", "clear").query("SELECT 1").await.ok();
}

pub async fn notes_show_on_a_masked_column_and_not_on_a_hidden_one<F: Fixture>() {
    let shop = Shop::<F>::open().await;
    let notes = "tables.customers.columns = { email = 'verified', password_hash = 'bcrypt' }
        terms.reach.sql = 'SELECT count(email) FROM customers'
        terms.signed_up.sql = 'SELECT count(password_hash) FROM customers'";
    shop.app.load_notes(notes).await.unwrap();
    let shown = shop.analyst.dq(&["schema", "customers"]).await.ok();
    assert!(shown.contains("verified") && shown.contains(": reach\n"), "{shown}");
    assert!(!shown.contains("bcrypt") && !shown.contains("signed_up"), "{shown}");
    shop.app.proxy(&["check"]).await.ends_with(0, "ok       sources.shop.notes");
}

pub async fn the_log_names_the_real_table_and_its_masked_columns<F: Fixture>() {
    let Shop { app, analyst, database: _database } = Shop::<F>::open().await;
    let sql = "SELECT id FROM customers WHERE email IS NULL";
    app.agent("shop", "clear").query(sql).await.ok();
    analyst.query(sql).await.ok();
    analyst.query("SELECT * FROM customers").await.ok();
    let log = app.auditor().finished(3).await;
    assert!(log.iter().all(|query| query["reads_complete"] == true));
    let table = &log[0]["reads"][0]["table"];
    let read = |columns: &[&str], masked: &[&str]| json!([{ "table": table, "columns": columns, "masked": masked }]);
    assert_eq!(log[0]["reads"], json!([{ "table": table, "columns": ["email", "id"] }]));
    assert_eq!(log[1]["reads"], read(&["email", "id"], &["email"]));
    let everything = read(&["card", "country", "email", "id"], &["card", "email"]);
    assert_eq!(log[2]["reads"], everything);

    let reached = app.setup.past_the_guard("shop", "analyst").reachable().await.unwrap();
    assert_eq!(json!(reached[0]), json!([table, everything]));
}

pub async fn an_access_review_tells_masked_from_clear<F: Fixture>() {
    let Shop { app, .. } = &Shop::<F>::open().await;
    for (name, expected) in [
        ("customers.email", "Role clear: in the clear\nRole analyst: masked\n"),
        ("customers.country", "Role analyst: in the clear\nRole clear: in the clear\n"),
        ("customers.password_hash", "Role clear: in the clear\nNo access: analyst\n"),
    ] {
        let command = format!("dqctl mappings who-can {name} --source shop | grep -E '^(Role|No)'");
        assert_eq!(app.auditor().manage_shell().stdout(&command).await, expected);
    }
}
