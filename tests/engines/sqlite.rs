use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;
use tempfile::TempDir;

use super::Fixture;
use crate::support::app::Setup;

pub struct Sqlite(TempDir);

impl Sqlite {
    fn file(&self) -> PathBuf {
        self.0.path().join("shop.db")
    }

    fn connect(&self) -> Connection {
        Connection::open(self.file()).unwrap()
    }
}

impl Fixture for Sqlite {
    const DIALECT: &str = "sqlite";
    const CASES: &str = include_str!("../cases/sqlite.jsonl");
    const CUSTOMERS: &str = "customers";
    const ORDERS: &str = "orders";
    const SALARIES: &str = "salaries";
    const PLACEHOLDERS: [&str; 2] = ["?", "?"];
    const ENDLESS: &str = "WITH RECURSIVE c(n) AS (SELECT min(id) FROM customers \
        UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c";
    #[rustfmt::skip]
    const LOGICAL_TYPES: &[(&str, &str)] = &[
        ("1", r#"{"kind":"integer","bits":64,"signed":true}"#),
        ("1.5", r#"{"kind":"float","bits":64}"#),
        ("'a'", r#"{"kind":"text"}"#),
        ("X'00'", r#"{"kind":"bytes"}"#),
        ("NULL", r#"{"kind":"other"}"#),
    ];

    async fn create() -> Self {
        let shop = Self(TempDir::new().unwrap());
        shop.connect().execute_batch(include_str!("../cases/schema.sqlite.sql")).unwrap();
        shop
    }

    fn source(&self, setup: Setup) -> Setup {
        setup.source("shop", &format!("sqlite:{}", self.file().display())).config(
            r#"[sources.shop.roles.hr_reader]
            tables = ["salaries"]
            [sources.shop.roles.writer]
            tables = ["*"]
            [sources.shop.roles.analyst]
            tables = ["customers", "orders", "customer_totals"]"#,
        )
    }

    fn count_to(last: u64) -> String {
        format!(
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {last}) \
             SELECT n FROM c"
        )
    }

    /// A reader holds a lock on the file for as long as it runs.
    async fn is_busy(&self) -> bool {
        let writer = self.connect();
        writer.busy_timeout(Duration::ZERO).unwrap();
        writer.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").is_err()
    }
}
