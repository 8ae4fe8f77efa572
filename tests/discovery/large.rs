//! Schemas of many tables, and callers with several sources.

use serde_json::json;

use super::{Engine, assert_has, on_each_engine};

on_each_engine!(
    a_long_listing_gives_row_counts_and_sets_empty_tables_apart,
    a_table_of_another_source_gets_a_hint,
);

async fn a_long_listing_gives_row_counts_and_sets_empty_tables_apart(engine: Engine) {
    let columns: Vec<_> =
        (0..20).map(|n| format!("a_rather_long_name_for_column_{n} int")).collect();
    let table = |n| format!("CREATE TABLE t{n:02} ({});", columns.join(", "));
    let rows = |n| engine.fill(&format!("t{n:02}"), &["n"; 20].join(", "), 3);
    let script: String = (0..30).map(table).chain((0..28).map(rows)).collect();
    let source = engine.open(&format!("{script} CREATE VIEW v AS SELECT 1 AS a"), "").await;
    let listing = source.analyst.dq(&["schema"]).await;
    listing.ends_with(0, "31 tables, so only names and ~rows fit");
    assert_has(&listing.stdout, &["\nt00 ~3, t01 ~3, ", "v (view)\n2 empty (~0 rows): t28 t29\n"]);
}

async fn a_table_of_another_source_gets_a_hint(engine: Engine) {
    let crm = "[sources.crm]\nurl = 'sqlite:crm.db'\nroles.sales.tables = ['leads']";
    let source = engine.open("CREATE TABLE orders (id int)", "").await;
    let file = rusqlite::Connection::open(source.app.path("crm.db")).unwrap();
    file.execute_batch("CREATE TABLE leads (id)").unwrap();
    source.app.reload(&format!("{}\n{crm}", source.app.config_text())).await.unwrap();
    let mapping = json!({ "issuer": "test", "group": "sales", "source": "crm", "role": "sales" });
    source.app.admin().add_mapping(mapping).await;
    let both = source.app.actor(json!({ "groups": ["shop/analyst", "sales"] }));
    for command in [["query", "SELECT * FROM leads"], ["schema", "leads"]] {
        let ran = both.dq(&[&command[..], &["--source", "shop"]].concat()).await;
        assert_has(&ran.stderr, &["your source crm has a table of that name: add --source crm"]);
    }
}

/// Above 2,000 tables, hints read only the names and then the few tables that they are about.
#[tokio::test]
async fn a_misspelled_name_among_thousands_of_tables_is_corrected() {
    let views: String = (0..2100).map(|n| format!("CREATE VIEW v{n} AS SELECT 1 AS a;")).collect();
    for engine in [Engine::Postgres, Engine::Sqlite] {
        let source = engine.open(&format!("{views} CREATE TABLE invoices (total int)"), "").await;
        let dq = async |command, text| source.analyst.dq(&[command, text]).await;
        dq("schema", "invoces").await.ends_with(2, "did you mean invoices?");
        dq("query", "SELECT 1 FROM invoces").await.ends_with(1, "did you mean invoices?");
        dq("query", "SELECT totl FROM invoices").await.ends_with(1, "did you mean total?");
        dq("schema", "secret").await.ends_with(2, "try `dq schema`");
    }
}
