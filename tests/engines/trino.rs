use super::Fixture;
use crate::support::app::Setup;
use crate::support::trino::{Server, new_analyst};

pub struct Trino {
    server: &'static Server,
    analyst: String,
}

impl Fixture for Trino {
    const DIALECT: &str = "trino";
    const CASES: &str = include_str!("../cases/trino.jsonl");
    const CUSTOMERS: &str = "shop.customers";
    const ORDERS: &str = "lake.shop.orders";
    const SALARIES: &str = "lake.hr.salaries";
    const PLACEHOLDERS: [&str; 2] = ["?", "?"];
    const ENDLESS: &str = "SELECT count(*) AS endless FROM shop.customers,
        UNNEST(sequence(id, 9999)) a (x), UNNEST(sequence(x, x + 9999)) b (y),
        UNNEST(sequence(y, y + 9999)) c (z)";
    #[rustfmt::skip]
    const LOGICAL_TYPES: &[(&str, &str)] = &[
        ("true", r#"{"kind":"boolean"}"#),
        ("TINYINT '1'", r#"{"kind":"integer","bits":8,"signed":true}"#),
        ("5000000000000", r#"{"kind":"integer","bits":64,"signed":true}"#),
        ("REAL '1'", r#"{"kind":"float","bits":32}"#),
        ("CAST(1 AS decimal(12,3))", r#"{"kind":"decimal","precision":12,"scale":3}"#),
        ("'a'", r#"{"kind":"text"}"#),
        ("X'00'", r#"{"kind":"bytes"}"#),
        ("current_date", r#"{"kind":"date"}"#),
        ("localtime(9)", r#"{"kind":"time","precision":9,"time_zone":false}"#),
        ("current_timestamp(6)", r#"{"kind":"timestamp","precision":6,"time_zone":true}"#),
        ("JSON '1'", r#"{"kind":"json"}"#),
        ("uuid()", r#"{"kind":"uuid"}"#),
        ("ARRAY[now()]", r#"{"kind":"other"}"#),
    ];
    const HAS_PRIMARY_KEYS: bool = false;
    const ERRORS_OVERTAKE_ROWS: bool = true;

    async fn create() -> Self {
        Self { server: Server::shared().with_shop().await, analyst: new_analyst() }
    }

    fn source(&self, setup: Setup) -> Setup {
        let setup = setup.source("shop", &self.server.url("lake/shop"));
        let setup = setup.trino_login("hr_reader", "hr_reader").trino_login("writer", "writer");
        setup.trino_login("analyst", &self.analyst)
    }

    /// An array holds at most 10,000 numbers. Each here depends on the one before it, which fixes
    /// the order of the loops.
    fn count_to(last: u64) -> String {
        format!(
            "SELECT n FROM UNNEST(sequence(0, 99)) a (x),
             UNNEST(sequence(x * 10000, x * 10000 + 9999)) b (y),
             UNNEST(sequence(y * 10000 + 1, y * 10000 + 10000)) c (n) LIMIT {last}"
        )
    }

    async fn is_busy(&self) -> bool {
        self.server.is_running(&self.analyst, "AS endless").await
    }
}
