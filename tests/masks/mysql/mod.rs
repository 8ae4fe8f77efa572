//! Masks on MariaDB, or on the MySQL in DQ_TEST_MYSQLD.

mod queries;
mod script;
mod ways;

use super::{Fixture, TABLES};
use crate::support::app::Setup;
use crate::support::mysql::Server;
use crate::support::process::{self, Ran};

pub struct MySql {
    server: Server,
    name: String,
    analyst: String,
    clear: String,
}

impl MySql {
    async fn on(server: Server) -> Self {
        let statistics = match server.is_mariadb().await {
            true => "ANALYZE TABLE customers, tickets PERSISTENT FOR ALL",
            false => {
                "ANALYZE TABLE customers, tickets; ANALYZE TABLE customers UPDATE HISTOGRAM ON card"
            }
        };
        let name = server.create_database(&format!("{TABLES} {statistics}")).await;
        // This is what deploy/mysql/create-account.sql grants.
        let grant = format!("SELECT, SHOW VIEW ON {name}.*");
        let analyst = server.create_account(&[&grant]).await;
        let clear = server.create_account(&[&grant]).await;
        Self { server, name, analyst, clear }
    }

    /// Puts the masked account in place of `ANALYST`, and the database in place of `SHOP`.
    fn fill(&self, text: &str) -> String {
        text.replace("ANALYST", &self.analyst).replace("SHOP", &self.name)
    }

    /// Runs `sql` in the database, as the administrator.
    async fn execute(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.server.execute(&self.fill(&format!("USE SHOP; {sql}"))).await
    }

    /// The name of one of dq's databases: the one with the key, or with the account's views.
    async fn database_with(&self, table: &str) -> String {
        let sql = format!(
            "SELECT table_schema FROM information_schema.tables
             WHERE table_schema LIKE 'dq_masks_SHOP%' AND table_name = '{table}'"
        );
        self.server.value(&self.fill(&sql)).await
    }

    async fn grants(&self) -> Vec<Option<String>> {
        let mut grants = self.execute("SHOW GRANTS FOR ANALYST").await.concat();
        grants.sort();
        grants
    }

    async fn script(setup: &Setup, options: &[&str]) -> String {
        setup.proxy(&[&["masks", "script", "--source", "shop"], options].concat()).await.ok()
    }

    /// Runs a script as its owner would. With `--force` the client carries on after an error.
    async fn run(&self, script: &str) -> Ran {
        let mut client = self.server.client();
        client.arg("--force");
        process::run_with_input(client, script).await
    }

    async fn run_to_its_end(&self, script: &str) -> String {
        let ran = self.run(script).await;
        assert!(!ran.stderr.contains("ERROR"), "{ran}");
        ran.ok()
    }
}

impl Fixture for MySql {
    const EXPRESSIONS: &[&str] = &[
        "~0 + length({})",
        "exp(1000 * length({}))",
        "CAST({} AS DATE)",
        "reverse({})",
        "hex({})",
        "to_base64({})",
        "json_extract({}, {})",
        "json_object('a', {})",
        "extractvalue(1, concat('~', {}))",
        "'a' REGEXP concat({}, '(')",
    ];
    const STATEMENTS: &[&str] = &[
        "SELECT * FROM information_schema.column_statistics",
        "SELECT CONVERT(min_value USING utf8mb4), CONVERT(histogram USING utf8mb4) FROM mysql.column_stats",
        "SELECT view_definition FROM information_schema.views WHERE table_schema <> 'sys'",
        "SELECT ~0 + length(email) FROM customers WHERE id = 1",
        "SELECT email FROM customers FORCE INDEX (email)",
        "SHOW CREATE VIEW customers",
        "EXPLAIN SELECT * FROM customers WHERE id = 1",
        "HANDLER customers OPEN",
    ];
    const PLACEHOLDER: &str = "?";

    async fn create() -> Self {
        Self::on(Server::shared()).await
    }

    fn source(&self, setup: Setup) -> Setup {
        let setup = setup.source("shop", &self.server.url(&self.name));
        setup.login("shop", "clear", &self.clear).login("shop", "analyst", &self.analyst)
    }

    async fn revealing_login(&self) -> Option<String> {
        Some(self.server.create_account(&[]).await)
    }

    async fn put_in_force(&self, setup: &Setup) {
        self.run_to_its_end(&Self::script(setup, &[]).await).await;
    }
}
