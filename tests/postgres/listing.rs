//! The listing of untidy databases: with inheritance, unusual names, or another encoding.

use serde_json::json;

use crate::support::actor::Actor;
use crate::support::app::Setup;
use crate::support::postgres::{Database, Server};

/// The names of the tables that `/v1/schema` lists for a query string.
pub async fn names(actor: &Actor, query: &str) -> Vec<String> {
    let schema = actor.get(&format!("/v1/schema{query}")).await.ok();
    let tables = schema["tables"].as_array().unwrap();
    tables.iter().map(|table| table["name"].as_str().unwrap().into()).collect()
}

/// Serves `database` to an analyst who may read all of its schema `public`.
async fn setup(database: &Database) -> Setup {
    let role = database.create_role("").await;
    database.execute(&format!("GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")).await;
    Setup::new().source("shop", &database.url()).login("shop", "analyst", &role)
}

const READINGS: &str = "
CREATE TABLE readings (value int);
CREATE TABLE chunk_1 () INHERITS (readings);
CREATE TABLE chunk_2 () INHERITS (chunk_1);
CREATE TABLE annotated (note text) INHERITS (readings);
INSERT INTO chunk_1 SELECT generate_series(1, 30);
INSERT INTO chunk_2 SELECT generate_series(1, 12);
ANALYZE readings, chunk_1, chunk_2, annotated";

#[tokio::test]
async fn a_child_table_is_folded_into_its_parent_unless_it_adds_a_column() {
    let database = Database::empty().await;
    database.execute(READINGS).await;
    let app = setup(&database).await.start().await;
    assert_eq!(names(&app.analyst(), "").await, ["annotated", "readings"]);
    assert_eq!(app.analyst().get("/v1/schema").await.ok()["tables"][1]["rows"], 42);
    assert_eq!(names(&app.analyst(), "?table=chunk_2").await, ["chunk_2"]);
}

#[tokio::test]
async fn a_named_table_is_found_in_any_case_with_the_keys_that_point_to_it() {
    let database = Database::empty().await;
    let cases =
        [("Über", "üBER"), ("заказы", "ЗАКАЗЫ"), ("订单😀", "订单😀"), (r"a%\u_'b", r"A%\U_'B")];
    for (index, (name, _)) in cases.iter().enumerate() {
        let parent = format!("CREATE TABLE \"{name}\" (id int PRIMARY KEY)");
        let child = format!("CREATE TABLE child{index} (id int REFERENCES \"{name}\")");
        database.execute(&format!("{parent}; {child}")).await;
    }
    let app = setup(&database).await.start().await;
    let all = app.analyst().get("/v1/schema").await.ok();
    for (index, (name, typed)) in cases.iter().enumerate() {
        let typed: String = url::form_urlencoded::byte_serialize(typed.as_bytes()).collect();
        let table =
            &app.analyst().get(&format!("/v1/schema?table={typed}")).await.ok()["tables"][0];
        assert_eq!(table["name"], format!("\"{name}\""));
        assert_eq!(table["referenced_by"][0]["other_table"], format!("child{index}"));
        let child = app.analyst().get(&format!("/v1/schema?table=child{index}")).await.ok();
        for table in [table, &child["tables"][0]] {
            assert!(all["tables"].as_array().unwrap().contains(table), "{table}");
        }
    }
}

#[tokio::test]
async fn a_byte_that_is_no_character_spoils_no_listing_and_can_be_read() {
    for (encoding, byte, comment, escaped) in
        [("SQL_ASCII", "E9", "caf\u{fffd}", r"caf\351"), ("WIN1252", "81", "caf?", r"caf\201")]
    {
        let database = Server::shared().database_in(encoding).await;
        let text = format!(r"E'caf\x{byte}'");
        let table = format!("CREATE TABLE menü AS SELECT {text} AS x");
        database.execute(&format!("{table}; COMMENT ON TABLE menü IS {text}")).await;
        let app = setup(&database).await.start().await;
        for query in ["", "?table=men%C3%BC"] {
            let schema = app.analyst().get(&format!("/v1/schema{query}")).await.ok();
            let table = &schema["tables"][0];
            assert_eq!((&table["name"], &table["comment"]), (&json!("\"menü\""), &json!(comment)));
        }
        assert_eq!(app.analyst().get("/v1/schema?table=%E8%AE%A2").await.code(), "not_found");

        let hint = app.analyst().query("TABLE menü").await.error("query_error").hint.unwrap();
        let remedy = "encode(convert_to(x, 'SQL_ASCII'), 'escape')";
        assert!(hint.contains(remedy), "{hint}");
        let reply = app.analyst().query(&format!("SELECT {remedy} FROM menü")).await;
        assert_eq!(reply.rows(), json!([[escaped]]));
    }
}
