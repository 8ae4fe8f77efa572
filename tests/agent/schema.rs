//! `dq schema`.

use super::shop::Shop;
use super::transcript::assert_transcript;

const KEYS: &str = r#"
    CREATE TABLE "Order Lines" (
      order_id integer REFERENCES orders, "No" integer, "select" varchar(40) NOT NULL,
      PRIMARY KEY (order_id, "No"));
    CREATE TABLE returns (
      id integer PRIMARY KEY, order_id integer, line integer, code text UNIQUE,
      FOREIGN KEY (order_id, line) REFERENCES "Order Lines");
    CREATE INDEX by_status ON orders (status, placed_at);"#;
const POSTGRES_ONLY: &str = r#"
    CREATE TYPE mood AS ENUM ('glad', 'so''so');
    CREATE TABLE visits (day date NOT NULL, mood mood) PARTITION BY RANGE (day);
    CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
    INSERT INTO visits SELECT '2024-05-01', 'glad' FROM generate_series(1, 3503);
    CREATE MATERIALIZED VIEW revenue AS SELECT sum(total) FROM orders;
    CREATE TABLE public.orders (id bigint);
    GRANT SELECT ON public.orders TO analyst;
    COMMENT ON TABLE visits IS E'Footfall by day\nand \033[2J';
    COMMENT ON COLUMN orders.total IS 'In euros, before tax';
    ANALYZE visits, customers, orders, revenue;"#;

#[tokio::test]
async fn the_schema_is_a_line_a_table_and_details_on_request() {
    let scripts = [
        "dq schema",
        "dq schema ORDERS",
        "dq schema 'order lines' '\"Order Lines\"' returns",
        "dq schema --search orderid",
        "dq schema --search nothing",
        "dq schema custmers",
        "dq schema customer_totals --format json",
    ];
    let sqlite = Shop::on_sqlite(KEYS, "").await;
    assert_transcript("schema_sqlite", &sqlite.shell.transcript(&scripts).await);
    let more = ["dq schema SHOP.visits", "dq schema public.orders", "dq schema --search EUROS"];
    let postgres = Shop::on_postgres(&format!("{KEYS}{POSTGRES_ONLY}"), "").await;
    let transcript = postgres.shell.transcript(&[&scripts[..], &more].concat()).await;
    assert_transcript("schema_postgres", &transcript);
}

#[tokio::test]
async fn five_thousand_tables_fall_back_to_names_and_then_to_counts() {
    let table = |n: usize| {
        let area = ["sales", "sales", "sales", "stock", "hr"][n % 5];
        format!("CREATE TABLE {area}_{n:04} (id integer, amount integer);")
    };
    let tables: String = (0..5000).map(table).collect();
    let shop =
        Shop::on_sqlite(&format!("BEGIN; {tables} COMMIT;"), "limits = { timeout = '5m' }").await;
    let scripts = ["dq schema", "dq schema --search stock", "dq schema --format json"];
    assert_transcript("many_tables", &shop.shell.transcript(&scripts).await);
}

#[tokio::test]
async fn a_very_wide_table_stays_within_the_budget() {
    let columns: Vec<_> = (0..1500).map(|n| format!("measurement_{n} integer")).collect();
    let shop = Shop::on_sqlite(&format!("CREATE TABLE wide ({});", columns.join(",")), "").await;
    let scripts =
        ["dq schema", "dq schema wide", "dq schema wide --full", "dq query 'SELECT * FROM wide'"];
    assert_transcript("wide_table", &shop.shell.transcript(&scripts).await);
}
