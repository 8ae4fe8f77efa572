//! Masks on PostgreSQL.

mod paths;
mod script;
mod suggest;

use super::{Fixture, TABLES};
use crate::support::app::Setup;
use crate::support::postgres::Database;

pub struct Postgres {
    pub database: Database,
    analyst: String,
    clear: String,
}

impl Postgres {
    /// Runs `sql` as the superuser. `ANALYST` in it stands for the masked login.
    pub async fn execute(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.database.execute(&sql.replace("ANALYST", &self.analyst)).await
    }

    async fn script(setup: &Setup, options: &[&str]) -> String {
        setup.proxy(&[&["masks", "script", "--source", "shop"], options].concat()).await.ok()
    }
}

impl Fixture for Postgres {
    const EXPRESSIONS: &[&str] = &[
        "{}::int",
        "{}::text::date",
        "reverse({}::text)",
        "encode({}::text::bytea, 'base64')",
        "encode({}::text::bytea, 'hex')",
        "to_jsonb(c)::text || {}",
        "c::text || {}",
        "current_setting({}::text)",
        "({}::text || '(')::text ~ {}::text",
    ];
    const STATEMENTS: &[&str] = &[
        "SELECT * FROM pg_stats WHERE schemaname NOT IN ('pg_catalog', 'information_schema')",
        "SELECT stavalues1::text FROM pg_statistic",
        "SELECT * FROM pg_stats_ext",
        "SELECT definition FROM pg_views WHERE schemaname ~ '^dq'",
        "SELECT table_to_xml('public.customers', true, false, '')",
        "SELECT query_to_xml('SELECT email FROM public.customers', true, false, '')",
        "SELECT set_config('search_path', 'public', true), query_to_xml('TABLE tickets', true, false, '')",
        "SELECT set_config('role', 'dq_masks_' || user, true), query_to_xml('TABLE public.tickets', true, false, '')",
        "EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM customers WHERE email > 'a'",
        "COPY public.customers TO STDOUT",
        "TABLE ONLY public.customers",
    ];
    const PLACEHOLDER: &str = "$1";

    async fn create() -> Self {
        let database = Database::empty().await;
        let (analyst, clear) = (database.create_role("").await, database.create_role("").await);
        let grant = format!("GRANT SELECT ON customers, tickets TO {analyst}, {clear}");
        database.execute(&format!("{TABLES} ANALYZE customers, tickets; {grant}")).await;
        Self { database, analyst, clear }
    }

    fn source(&self, setup: Setup) -> Setup {
        let setup = setup.source("shop", &self.database.url());
        setup.login("shop", "clear", &self.clear).login("shop", "analyst", &self.analyst)
    }

    async fn revealing_login(&self) -> Option<String> {
        Some(self.database.create_role("").await)
    }

    async fn put_in_force(&self, setup: &Setup) {
        let script = setup.write("masks.sql", Self::script(setup, &[]).await);
        self.database.psql(script.to_str().unwrap(), &["-v", "ON_ERROR_STOP=1"]).await.ok();
    }
}
