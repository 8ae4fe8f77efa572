//! Every value is the text that the server prints, whatever the role's defaults are.

use serde_json::{Value, json};

use crate::support::actor::Actor;
use crate::support::app::Setup;
use crate::support::postgres::Database;

/// Each would change how the server reads SQL or prints a value.
pub async fn set_awkward_defaults(database: &Database) {
    let defaults = [
        "standard_conforming_strings = off",
        "client_encoding = SJIS",
        "DateStyle = 'German, DMY'",
        "bytea_output = escape",
        "extra_float_digits = -3",
        "default_transaction_read_only = off",
    ];
    let alter = |it| format!("ALTER ROLE analyst IN DATABASE {} SET {it};", database.name);
    database.execute(&defaults.map(alter).concat()).await;
}

pub async fn assert_exact_values(analyst: &Actor) {
    for line in include_str!("../cases/values.postgres.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        assert_eq!(analyst.query(case["sql"].as_str().unwrap()).await.rows(), case["rows"]);
    }
    // Without standard strings the first quote would not end, and the call would be outside one.
    let hidden = analyst.query(r"SELECT 'a\', ', pg_sleep(0) --'").await;
    assert_eq!(hidden.rows(), json!([["a\\", ", pg_sleep(0) --"]]));
}

#[tokio::test]
async fn values_are_exact_whatever_the_roles_defaults() {
    let database = Database::shop().await;
    set_awkward_defaults(&database).await;
    let app = Setup::new().postgres_shop(&database).start().await;
    assert_exact_values(&app.analyst()).await;

    let session =
        "SELECT session_user, current_setting('transaction_read_only'), date '01/02/2024'";
    assert_eq!(app.analyst().query(session).await.rows(), json!([["analyst", "on", "2024-02-01"]]));
}

#[tokio::test]
async fn a_type_is_named_even_if_it_is_new_and_an_error_points_into_the_callers_text() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).config("limits = { pool_size = 1 }");
    let app = app.start().await;
    let error = app.analyst().query("SELECT 'é😀', nme FROM shop.customers").await;
    let error = error.error("query_error");
    assert_eq!((error.position, error.sqlstate.as_deref()), (Some(14), Some("42703")));

    database.execute("CREATE TYPE mood AS ENUM ('glad')").await;
    let reply =
        app.analyst().query("SELECT 'glad'::mood AS m, '{1.50}'::numeric(3, 2)[] AS a").await;
    let columns = json!([{ "name": "m", "type": "mood" }, { "name": "a", "type": "numeric[]" }]);
    assert_eq!((&reply.ok()["columns"], reply.rows()), (&columns, json!([["glad", "{1.50}"]])));
}
