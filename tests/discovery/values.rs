//! `dq schema --values`, and the note that points to it.

use serde_json::{Value, json};

use super::{Engine, assert_has, on_each_engine};

on_each_engine!(
    each_column_is_summarized_in_literals_that_match,
    a_large_table_is_sampled_up_to_its_newest_rows,
    wide_tables_and_huge_values_stay_small,
    a_sample_is_logged_and_limited_as_any_query,
    an_empty_answer_points_to_the_values,
);

const ORDERS: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, country varchar(20), status int, day date);
    INSERT INTO orders VALUES (1, 'USA', 1, '2024-01-01'), (2, 'USA', 1, '2024-01-02'),
        (3, 'Peru', 2, '2024-01-03'), (4, NULL, 1, '2024-01-04');
    CREATE TABLE lines_sold (order_id int, sku text);
    CREATE VIEW places AS SELECT country FROM orders;";

async fn each_column_is_summarized_in_literals_that_match(engine: Engine) {
    let (json, bytes, byte, slash, quote) = match engine {
        Engine::MySql => ("json", "blob", "X'00FF'", r"\\", "\\\""),
        Engine::Postgres => ("jsonb", "bytea", r"'\x00ff'", r"\", "\""),
        Engine::Sqlite => ("text", "blob", "X'00FF'", r"\", "\""),
    };
    let long = "é".repeat(600);
    let document = format!(r#"'{{"a": "{long}", "zone": {{"inner": 1}}}}'"#).replace('"', quote);
    let script = format!(
        r#"{ORDERS}
        CREATE TABLE "Odd Names" ("select" text, "a b" {bytes}, t decimal(30,2), "é" boolean);
        INSERT INTO "Odd Names" VALUES ('O''Neil {slash} ', {byte}, 1.25, true), ('', NULL, -3, false),
            ('a{}b{slash}', NULL, NULL, NULL), ('007', NULL, NULL, NULL), ('NULL', NULL, NULL, NULL),
            ('two
lines', NULL, NULL, NULL);
        CREATE TABLE docs (body text, doc {json}); INSERT INTO docs VALUES ('{long}', {document})"#,
        "\u{A0}\u{1B}"
    );
    let source = engine.open(&script, "").await;
    let text = source.schema(&["orders", "lines_sold", "places", "docs", "--values"]).await;
    let cut = format!("= '{}'…\n", "é".repeat(40));
    assert_has(
        &text,
        &["sample: all 4 rows", "= 'USA' 50%, 'Peru' 25%; NULL 25%", "= 1 75%, 2 25%"],
    );
    assert_has(
        &text,
        &["sample: the table has no rows", "= JSON keys 'a', 'zone'\n", &cut, "is cut"],
    );
    assert_eq!(text.matches("'USA' 50%").count(), 2, "{text}");

    let odd = source.schema(&["odd names", "--values", "--format", "json"]).await;
    let odd: Value = serde_json::from_str(&odd).unwrap();
    let (table, mut checked) = (&odd["tables"][0], 0);
    for (at, column) in odd["values"][0]["columns"].as_array().unwrap().iter().enumerate() {
        for value in column["common"].as_array().unwrap() {
            let [table, name, literal] =
                [&table["name"], &table["columns"][at]["name"], &value["literal"]]
                    .map(|it| it.as_str().unwrap());
            assert!(!literal.contains(['\u{A0}', '\u{1B}', '\n']), "{literal}");
            let sql = format!("SELECT count(*) FROM {table} WHERE {name} = {literal}");
            assert_eq!(source.analyst.query(&sql).await.rows(), json!([["1"]]), "{sql}");
            checked += 1;
        }
    }
    assert_eq!(checked, 11);
    source.analyst.dq(&["schema", "--values"]).await.ends_with(2, "`dq schema TABLE --values`");
    source.analyst.dq(&["schema", "secrets", "--values"]).await.ends_with(2, "no table named");
}

const EVENT: &str = "n, CASE WHEN n > 29900 THEN 9 ELSE 1 END, n";

async fn a_large_table_is_sampled_up_to_its_newest_rows(engine: Engine) {
    let script = format!(
        "CREATE TABLE events (id integer PRIMARY KEY, status int, card int); {}
         CREATE TABLE pairs (a int, status int, b int, PRIMARY KEY (a, b)); {}
         CREATE TABLE heap (id int, status int, card int); {}
         CREATE VIEW all_events AS SELECT * FROM events",
        engine.fill("events", EVENT, 30_000),
        engine.fill("pairs", EVENT, 30_000),
        engine.fill("heap", EVENT, 30_000),
    );
    let source = engine.open(&script, "").await;
    for table in ["events", "pairs"] {
        let text = source.schema(&[table, "--values"]).await;
        assert_has(
            &text,
            &["the rest may hold other values", "= 1 to 30000; 1000+ distinct", ", 9 1%"],
        );
    }
    let spread = if engine == Engine::MySql { "the first" } else { "the rest may hold" };
    assert_has(&source.schema(&["heap", "--values"]).await, &[spread]);
    assert_has(&source.schema(&["all_events", "--values"]).await, &["sample: the first"]);
    for logged in source.app.auditor().logged("").await.iter().filter(|it| it["kind"] == "query") {
        assert_eq!(logged["reads_complete"], true, "{logged}");
    }
}

#[tokio::test]
async fn masks_grants_and_row_security_hold_in_a_sample() {
    let table = |name, card| {
        let rows = Engine::Postgres.fill(name, EVENT, 30_000);
        format!("CREATE TABLE {name} (id integer PRIMARY KEY, status int, card int {card}); {rows}")
    };
    let rules = "masks = { 'events.card' = 'card' }";
    let assert_masked = |text: String| {
        assert_has(&text, &["the rest may hold", ", 9 1%", "masked(card) = 1000+ distinct\n"]);
    };
    let sqlite = Engine::Sqlite.open(&table("events", "UNIQUE"), rules).await;
    assert_masked(sqlite.schema(&["events", "--values"]).await);

    let others = format!(
        "{} REVOKE SELECT ON granted FROM ANALYST; GRANT SELECT (status) ON granted TO ANALYST;
         {} ALTER TABLE own ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON own USING (id < 3)",
        table("granted", ""),
        table("own", "")
    );
    // An index on a masked column turns the role's index scans off.
    for (card, others) in [("", others.as_str()), ("UNIQUE", "SELECT 1")] {
        let source = Engine::Postgres.open(&(table("events", card) + others), rules).await;
        let script = source.app.proxy(&["masks", "script", "--source", "shop"]).await.ok();
        let script = source.app.write("masks.sql", script);
        source.database.as_ref().unwrap().psql(script.to_str().unwrap(), &[]).await.ok();
        assert_masked(source.schema(&["events", "--values"]).await);
        if card.is_empty() {
            let text = source.schema(&["granted", "--values"]).await;
            assert!(text.contains("status int = 1 ") && !text.contains("card"), "{text}");
            assert_has(&source.schema(&["own", "--values"]).await, &["all 2 rows", "PK = 1, 2\n"]);
        }
    }
}

async fn wide_tables_and_huge_values_stay_small(engine: Engine) {
    let columns: Vec<_> = (0..1000).map(|n| format!("c{n} int")).collect();
    let (text, huge) = match engine {
        Engine::MySql => ("longtext", "repeat('0', 2000000)"),
        Engine::Postgres => ("text", "repeat('0', 2000000)"),
        Engine::Sqlite => ("text", "hex(zeroblob(1000000))"),
    };
    let script = format!(
        "CREATE TABLE wide ({}); {} CREATE TABLE huge (body {text}); {}",
        columns.join(", "),
        engine.fill("wide (c0)", "7", 300).replace("wide (c0);", "wide;"),
        engine.fill("huge", huge, 3),
    );
    let source = engine.open(&script, "").await;
    let wide = source.analyst.dq(&["schema", "wide", "--values"]).await;
    wide.ends_with(0, "cut to fit 16 KiB; use --full");
    assert_has(&wide.stdout, &[" = 7 100%\n  c1 int", " = NULL 100%\n  c2 int"]);
    let huge = source.schema(&["huge", "--values"]).await;
    assert!(huge.len() < 300 && huge.contains("0'… 100%"), "{huge}");
}

async fn a_sample_is_logged_and_limited_as_any_query(engine: Engine) {
    let limits = "require_reason = true\nlimits = { rows_per_day = 6 }";
    let source = engine.open(ORDERS, limits).await;
    let mut command = vec!["schema", "orders", "--values"];
    source.analyst.dq(&command).await.ends_with(2, "add --reason");
    command.extend(["--reason", "to learn the codes"]);
    source.analyst.dq(&command).await.ends_with(0, "'USA'");
    let logged = source.app.auditor().finished(4).await.pop().unwrap();
    assert_eq!((&logged["kind"], &logged["reason"]), (&json!("query"), &json!(command[4])));
    assert_eq!(logged["reads"][0]["columns"], json!(["country", "day", "id", "status"]));
    assert_eq!(logged["reads_complete"], true);
    assert!(logged["sql"].as_str().unwrap().starts_with("/* dq schema --values */ SELECT"));
    let over = source.analyst.dq(&command).await;
    assert!(over.status == 4 && over.stdout.is_empty(), "{over}");
    let write = json!({ "sql": "DELETE FROM orders", "reason": "none" });
    source.analyst.post("/v1/values", write).await.error("not_read_only");
}

async fn an_empty_answer_points_to_the_values(engine: Engine) {
    let source = engine.open(ORDERS, "").await;
    let note = "note: nothing matched; check how the data spells it: `dq schema orders --values`\n";
    let joined = "SELECT id FROM lines_sold JOIN orders o ON id = order_id WHERE 'US' = o.country";
    for (sql, stdout, stderr) in [
        ("SELECT id FROM orders WHERE country = 'United States'", "id\n", note),
        ("SELECT count(*) AS n FROM orders WHERE lower(country) IN ('us')", "n\n0\n", note),
        (joined, "id\n", note),
        ("SELECT id FROM orders WHERE status = 7", "id\n", ""),
        ("SELECT 0 AS n FROM orders WHERE country = 'Peru'", "n\n0\n", ""),
        ("SELECT count(*) AS n FROM orders WHERE country = 'USA'", "n\n2\n", ""),
    ] {
        let ran = source.analyst.dq(&["query", sql]).await;
        assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (0, stdout, stderr), "{sql}");
    }
    let placeholder = if engine == Engine::Postgres { "$1" } else { "?" };
    let sql = format!("SELECT id FROM orders WHERE country = {placeholder}");
    let ran = source.analyst.dq(&["query", &sql, "--param", "US", "--role", "analyst"]).await;
    ran.ends_with(0, "`dq schema orders --values --role analyst`");
}
