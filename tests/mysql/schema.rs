//! `dq schema` shows what the account may read, spelled as a query must spell it.

use super::{reader_of, source};
use crate::support::mysql::Server;

const TABLES: &str = r"
    CREATE TABLE `order` (
        shop int, `Line No` int, state enum('new', 'it''s, odd\\n') NOT NULL COMMENT 'Where it is',
        PRIMARY KEY (`Line No`, shop), UNIQUE (state, shop)
    ) COMMENT 'One line each';
    CREATE TABLE vault (code int PRIMARY KEY);
    CREATE TABLE notes (
        id int PRIMARY KEY, line int, shop int, secret int, KEY (id, secret),
        FOREIGN KEY (line, shop) REFERENCES `order` (`Line No`, shop),
        FOREIGN KEY (id) REFERENCES vault (code)
    )";

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn keys_comments_and_enum_values_are_shown_only_for_what_may_be_read() {
    let server = Server::shared();
    let database = server.create_database(TABLES).await;
    let grants = [
        "SELECT ON DB.`order`",
        "SELECT (id, line, shop), INSERT (secret) ON DB.notes",
        "INSERT ON DB.vault",
    ]
    .map(|grant| grant.replace("DB", &database));
    let app =
        source(&server, &database, &grants.each_ref().map(String::as_str)).await.start().await;
    let analyst = app.analyst();
    let reply = analyst.get("/v1/schema").await;
    assert!(!reply.text.contains("secret") && !reply.text.contains("vault"), "{}", reply.text);
    let tables = &reply.ok()["tables"];
    let (order, state) = (&tables[0], &tables[0]["columns"][2]);
    for (found, expected) in [
        (&order["name"], r#""`order`""#),
        (&order["comment"], r#""One line each""#),
        (&order["primary_key"], r#"["`Line No`", "shop"]"#),
        (&order["indexes"], r#"[{ "columns": ["state", "shop"], "unique": true }]"#),
        (&state["values"], r#"["new", "it's, odd\\n"]"#),
        (&state["comment"], r#""Where it is""#),
        (&state["nullable"], "false"),
        (&tables[1]["primary_key"], r#"["id"]"#),
    ] {
        assert_eq!(*found, expected.parse::<serde_json::Value>().unwrap());
    }
    for (sql, hint) in [
        (
            "SELECT * FROM notes",
            "name only columns that this role may read; notes has id, line, shop",
        ),
        ("SELECT id FROM ntoes", "did you mean notes?"),
        ("SELECT * FROM vault", "`dq schema` shows what this role may read"),
    ] {
        assert_eq!(analyst.query(sql).await.error("permission_denied").hint.unwrap(), hint);
    }

    let app = source(&server, "", &[&format!("SELECT ON {database}.*")]).await.start().await;
    let tables = &app.analyst().get("/v1/schema?table=notes").await.ok()["tables"];
    let key = serde_json::json!({
        "columns": ["line", "shop"],
        "other_table": format!("{database}.`order`"),
        "other_columns": ["`Line No`", "shop"],
    });
    assert_eq!(tables[0]["foreign_keys"][0], key);
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_named_table_is_described_as_in_the_whole_listing() {
    let script = format!("{TABLES}; CREATE TABLE `Größe.x` (id int); CREATE VIEW v AS SELECT 1");
    let app = reader_of(&Server::shared(), &script).await.start().await;
    let all = app.analyst().get("/v1/schema").await.ok();
    for typed in ["ORDER", "notes", "vault", "`Größe.x`", "v"] {
        let named = app.analyst().get(&format!("/v1/schema?table={typed}")).await.ok();
        assert!(all["tables"].as_array().unwrap().contains(&named["tables"][0]), "{named}");
    }
    let missing = app.analyst().get("/v1/schema?table=ntoes&table=😀'").await.error("not_found");
    assert_eq!(missing.hint.unwrap(), "did you mean notes?");
}
