use super::Fixture;
use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database, HR_READER};

pub struct Postgres {
    database: Database,
    writer: String,
}

impl Fixture for Postgres {
    const DIALECT: &str = "postgresql";
    const CASES: &str = include_str!("../cases/postgres.jsonl");
    const CUSTOMERS: &str = "shop.customers";
    const ORDERS: &str = "shop.orders";
    const SALARIES: &str = "hr.salaries";
    const PLACEHOLDERS: [&str; 2] = ["$1", "$2"];
    const ENDLESS: &str =
        "SELECT count(*) AS endless FROM (SELECT generate_series(1, 1e12) FROM shop.customers) n";

    async fn create() -> Self {
        let database = Database::shop().await;
        Self { writer: database.create_writer().await, database }
    }

    fn source(&self, setup: Setup) -> Setup {
        let setup = setup.source("shop", &self.database.url()).role("shop", HR_READER);
        setup.login("shop", "writer", &self.writer).role("shop", ANALYST)
    }

    fn count_to(last: u64) -> String {
        format!("SELECT generate_series(1, {last}) AS n")
    }

    async fn is_busy(&self) -> bool {
        self.database.is_running("AS endless").await
    }
}
