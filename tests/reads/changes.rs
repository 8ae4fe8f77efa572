//! The cached definitions follow the database, and cost no statement for each query.

use std::time::{Duration, Instant};

use super::source::{Source, log_of};
use crate::support::app::Setup;
use crate::support::postgres::Cluster;

/// How long the documentation says that a definition is kept.
const WINDOW: Duration = Duration::from_secs(5);

pub async fn a_change_of_the_schema_is_noticed(source: Source) {
    let app = source.serve().await;
    log_of(&app, &["SELECT email FROM customers", "SELECT id FROM staged"]).await;
    let changes = "ALTER TABLE customers ADD COLUMN card varchar(9); DROP VIEW staged;
        CREATE VIEW staged AS SELECT email AS id FROM customers; CREATE TABLE fresh (a int)";
    source.execute(changes).await;
    let changed_at = tokio::time::Instant::now();
    let log = log_of(&app, &["SELECT card FROM customers", "SELECT * FROM fresh"]).await;
    assert_eq!([log[0].summary(), log[1].summary()], ["customers(card)", "fresh(a)"]);

    tokio::time::sleep_until(changed_at + WINDOW).await;
    let log = log_of(&app, &["SELECT id FROM staged"]).await;
    assert_eq!(log[0].summary(), "staged(id) customers(email)<staged");
}

#[tokio::test]
async fn the_source_is_not_asked_for_each_query() {
    let cluster = Cluster::start();
    cluster.configure("log_statement = all", "host all all 127.0.0.1/32 scram-sha-256");
    cluster.restart();
    let database = cluster.server().empty_database().await;
    database.execute(super::source::SCHEMA).await;
    let role = database.create_role("IN ROLE pg_read_all_data").await;
    let app = Setup::new().source("shop", &database.url()).login("shop", "analyst", &role);
    let (app, start) = (app.start().await, Instant::now());
    let queries: Vec<_> = (0..40).map(|n| format!("SELECT target, {n} FROM mailing")).collect();
    assert!(log_of(&app, &queries).await.iter().all(|logged| logged.reads.len() == 3));
    let reads = std::fs::read_to_string(cluster.folder().join("log"))
        .unwrap()
        .matches("The definitions of some tables")
        .count() as u64;
    // The two views and the table are read one after the other, and each again every few seconds.
    assert!((3..=3 * (1 + start.elapsed().as_secs() / 2)).contains(&reads), "{reads}");
}
