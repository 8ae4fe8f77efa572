//! `--out FILE.parquet`, as PyArrow reads it back.

mod failures;
pub mod reader;
mod types;

use self::reader::ParquetFile;
use crate::support::app::{Setup, TestApp};
use crate::support::mysql::Server;
use crate::support::postgres::Database;
use crate::support::process::Ran;

/// A proxy whose analyst may read the tables that a script has made.
struct Source {
    app: TestApp,
    _database: Option<Database>,
}

impl Source {
    async fn postgres(script: &str) -> Self {
        let database = Database::shop().await;
        // This zone's offsets have minutes, and before 1935 seconds too.
        let zone = format!("ALTER DATABASE {} SET TimeZone = 'America/St_Johns'", database.name);
        let grant = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO analyst";
        database.execute(&format!("{zone}; {script}; {grant}")).await;
        let app = Setup::new().postgres_shop(&database).start().await;
        Self { app, _database: Some(database) }
    }

    async fn mysql(script: &str) -> Self {
        let server = Server::shared();
        let database = server.create_database(script).await;
        let account = server.create_account(&[&format!("SELECT ON {database}.*")]).await;
        let setup = Setup::new().source("shop", &server.url(&database));
        Self { app: setup.login("shop", "analyst", &account).start().await, _database: None }
    }

    async fn sqlite(script: &str) -> Self {
        let setup = Setup::new().sqlite_file("shop.db", script).source("shop", "sqlite:shop.db");
        let app = setup.config("[sources.shop.roles.analyst]\ntables = ['*']").start().await;
        Self { app, _database: None }
    }

    async fn export(&self, sql: &str) -> Ran {
        self.app.analyst().dq(&["query", sql, "--out", "out.parquet"]).await
    }

    async fn read_back(&self, sql: &str) -> ParquetFile {
        self.export(sql).await.ok();
        reader::read(&self.app.path("out.parquet")).await
    }
}
