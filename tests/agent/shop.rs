//! The shop behind a real proxy, and the shell of an agent with the role `analyst`.

use crate::support::app::{Setup, TestApp};
use crate::support::postgres::Database;
use crate::support::shell::Shell;

pub struct Shop {
    pub shell: Shell,
    pub app: TestApp,
    /// On PostgreSQL.
    pub database: Option<Database>,
}

impl Shop {
    /// `sql` adds tables that the role may read, and `role_keys` go into its configuration.
    pub async fn on_each_engine(sql: &str, role_keys: &str) -> [Self; 2] {
        tokio::join!(Self::on_postgres(sql, role_keys), Self::on_sqlite(sql, role_keys)).into()
    }

    pub async fn on_postgres(sql: &str, role_keys: &str) -> Self {
        let database = Database::shop().await;
        let prepare = format!(
            "ALTER DATABASE {} SET search_path = shop, hr;
             ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO analyst;
             SET search_path = shop; {sql}",
            database.name
        );
        database.execute(&prepare).await;
        Self::open(Setup::new().postgres_shop(&database).config(role_keys), Some(database)).await
    }

    pub async fn on_sqlite(sql: &str, role_keys: &str) -> Self {
        let shop = include_str!("../cases/schema.sqlite.sql");
        let setup =
            Setup::new().sqlite_file("shop.db", &format!("PRAGMA synchronous = off; {shop}{sql}"));
        let readable = "SELECT json_group_array(name) FROM sqlite_schema
                        WHERE type IN ('table', 'view') AND name <> 'salaries'";
        let file = rusqlite::Connection::open(setup.path("shop.db")).unwrap();
        let tables: String = file.query_row(readable, [], |row| row.get(0)).unwrap();
        let role = format!("[sources.shop.roles.analyst]\ntables = {tables}\n{role_keys}");
        Self::open(setup.source("shop", "sqlite:shop.db").config(&role), None).await
    }

    async fn open(setup: Setup, database: Option<Database>) -> Self {
        let app = setup.start().await;
        let shell = Shell::new().with("DQ_URL", &app.url).with("DQ_TOKEN", app.analyst().token);
        Self { shell, app, database }
    }

    /// The name of a snapshot that differs by engine.
    pub fn own(&self, snapshot: &str) -> String {
        format!("{snapshot}_{}", if self.database.is_some() { "postgres" } else { "sqlite" })
    }
}

/// SQL for either engine that selects `columns` from the numbers `n`, 1 to `count`.
pub fn numbers(count: usize, columns: &str) -> String {
    format!(
        "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) \
         SELECT {columns} FROM s"
    )
}
