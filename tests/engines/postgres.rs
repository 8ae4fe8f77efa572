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
    const IN_LIST: [&str; 2] = ["= ANY($1)", "= ANY($2)"];
    const ENDLESS: &str =
        "SELECT count(*) AS endless FROM (SELECT generate_series(1, 1e12) FROM shop.customers) n";
    #[rustfmt::skip]
    const LOGICAL_TYPES: &[(&str, &str)] = &[
        ("true", r#"{"kind":"boolean"}"#),
        ("1::smallint", r#"{"kind":"integer","bits":16,"signed":true}"#),
        ("1::real", r#"{"kind":"float","bits":32}"#),
        ("1::numeric(12,3)", r#"{"kind":"decimal","precision":12,"scale":3}"#),
        ("1::numeric(5,-2)", r#"{"kind":"decimal","precision":5,"scale":-2}"#),
        ("1.5 * 2", r#"{"kind":"decimal","precision":null,"scale":null}"#),
        ("'a'::varchar(3)", r#"{"kind":"text"}"#),
        ("'a'::bytea", r#"{"kind":"bytes"}"#),
        ("current_date", r#"{"kind":"date"}"#),
        ("localtime(2)", r#"{"kind":"time","precision":2,"time_zone":false}"#),
        ("now()::timestamptz(3)", r#"{"kind":"timestamp","precision":3,"time_zone":true}"#),
        ("localtimestamp", r#"{"kind":"timestamp","precision":null,"time_zone":false}"#),
        ("'{}'::jsonb", r#"{"kind":"json"}"#),
        ("gen_random_uuid()", r#"{"kind":"uuid"}"#),
        ("ARRAY[1]", r#"{"kind":"other"}"#),
    ];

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
