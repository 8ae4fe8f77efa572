//! A source's notes file, from the operator's editor to the agent's listing.

use super::shop::Shop;
use super::transcript::assert_transcript;

const NOTES: &str = r#"
[tables.orders]
note = """One row for each order,
          refunds included"""
columns.status = "only paid counts as a sale"

[tables.'"Order Lines"'.columns]
'"Unit Price"' = "in cents"
QTY = "negative for a return"

[terms.net_revenue]
note = "Paid orders only, before tax"
sql = """
SELECT sum(total) -- in euros
FROM orders WHERE status = 'paid'"""

[terms."fiscal year"]
note = "Starts in April"
"#;

#[tokio::test]
async fn notes_reach_the_agent() {
    let lines = r#"CREATE TABLE "Order Lines" ("Unit Price" int, qty int);"#;
    for shop in Shop::on_each_engine(lines, "").await {
        shop.app.load_notes(NOTES).await.unwrap();
        let scripts = [
            "dq schema | head -n 3",
            "dq schema orders | grep -e '--' -e term",
            "dq schema 'order lines' | grep -e '--'",
            "dq schema 'Net Revenue' 'fiscal_year'",
            "dq schema --search 'before tax'",
            "dq schema --search return | grep -o -e '--.*'",
        ];
        let transcript = shop.shell.transcript(&scripts).await;
        assert_transcript("notes", &transcript.replace("SQLite", "PostgreSQL"));
    }
}

#[tokio::test]
async fn a_malformed_file_gives_its_line_and_the_old_notes_stay() {
    let shop = Shop::on_sqlite("", "").await;
    let as_saved_on_windows = format!("\u{FEFF}{}", NOTES.replace('\n', "\r\n"));
    let bytes: Vec<_> = as_saved_on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    shop.app.load_notes(bytes).await.unwrap();
    for (notes, words) in [
        ("\n[table.orders]", "line 2: table: unknown key, expected `tables` or `terms`"),
        ("[tables.orders]\nnotes = 'a'", "line 2: tables.orders.notes: unknown key"),
        ("[tables.orders]\ncolumn.id = 'a'", "line 2: tables.orders.column.id: unknown key"),
        ("[tables.orders]\ncolumns.id = 1", "line 2: tables.orders.columns.id: expected text"),
        ("[tables]\norders = 'a'", "line 2: tables.orders: expected a table"),
        ("\n[terms.a]", "line 2: terms.a.note: a term needs"),
        ("[terms.a]\nnote = “a”", "line 2: replace the curly quote"),
        ("[terms.a]\nnote =\u{A0} 'a'", "line 2: replace the invisible"),
        ("[terms.a]\nnote = 'a'\n[terms.a]", "line 3: duplicate key"),
    ] {
        let logged = shop.app.load_notes(notes).await.unwrap_err();
        assert!(logged.contains(&format!("shop.notes.toml, {words}")), "{logged}");
    }
    assert!(shop.shell.stdout("dq schema net_revenue").await.contains("-- in euros\n  FROM"));
    shop.app.load_notes("terms.net_revenue.note = 'changed'").await.unwrap();
    assert_eq!(
        shop.shell.stdout("dq schema net_revenue").await,
        "SQLite\nterm net_revenue -- changed\n"
    );
}

#[tokio::test]
async fn a_revoked_column_hides_its_note_and_every_example_that_reads_it() {
    let shop = Shop::on_postgres("", "").await;
    let notes = "tables.customers.columns.email = 'secret'
        terms.reachable.sql = 'SELECT count(email) FROM customers'
        terms.everything = { note = 'secret', sql = 'SELECT * FROM customers' }";
    shop.app.load_notes(notes).await.unwrap();
    let all = "dq schema customers; dq schema reachable; dq schema --search secret";
    assert_eq!(shop.shell.stdout(all).await.matches("secret").count(), 3);

    let revoke = "REVOKE SELECT ON shop.customers FROM analyst;
        GRANT SELECT (id, name) ON shop.customers TO analyst";
    shop.database.as_ref().unwrap().execute(revoke).await;
    let shown = shop.shell.run(all).await.to_string();
    assert!(!shown.contains("secret") && !shown.contains("email"), "{shown}");
}

#[tokio::test]
async fn a_name_that_fits_several_tables_needs_its_schema() {
    let tables = "CREATE SCHEMA a; CREATE SCHEMA b; GRANT USAGE ON SCHEMA a, b TO analyst;
        CREATE TABLE a.t (); CREATE TABLE b.t (); CREATE TABLE a.orders ();
        GRANT SELECT ON a.t, b.t, a.orders TO analyst";
    let shop = Shop::on_postgres(tables, "").await;
    let notes = "[tables]\nt.note = 'which'\na.t.note = 'in a'\n'B.T'.note = 'in b'\n\
        orders.note = 'on the path'";
    shop.app.load_notes(notes).await.unwrap();
    let shown = shop.shell.stdout("dq schema t orders | sed -n 's/ .*--//p'").await;
    assert_eq!(shown, "a.t in a\nb.t in b\norders on the path\n");
    shop.app.proxy(&["check"]).await.ends_with(1, "line 2: tables.t: the name fits a.t and b.t");
}

#[tokio::test]
async fn a_locked_table_delays_no_listing_for_long() {
    let shop = Shop::on_postgres("", "").await;
    shop.app.load_notes(NOTES).await.unwrap();
    let mut session = shop.database.as_ref().unwrap().connect().await;
    crate::support::postgres::execute(&mut session, "BEGIN; LOCK shop.orders").await;
    shop.shell.run("dq schema --search tax").await.ends_with(0, "note: some terms are left out");
}
