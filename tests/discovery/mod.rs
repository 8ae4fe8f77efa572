//! What helps an agent in a database that it has never seen: `--values`, the note on an empty
//! answer, and what `dq schema` says of views, types and large schemas.

mod kinds;
mod large;
mod values;

use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};
use crate::support::mysql::Server;
use crate::support::postgres::Database;

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    MySql,
    Postgres,
    Sqlite,
}

/// A proxy whose role `analyst` may read all that a script made, except the table `secrets`.
struct Source {
    app: TestApp,
    analyst: Actor,
    database: Option<Database>,
}

impl Engine {
    /// `role_keys` go into the role's configuration. In `script`, `ANALYST` is its login.
    async fn open(self, script: &str, role_keys: &str) -> Source {
        let script = format!("CREATE TABLE secrets (id int, word text); {script}");
        let (setup, database) = match self {
            Self::MySql => (on_mysql(&script).await, None),
            Self::Sqlite => (on_sqlite(&script), None),
            Self::Postgres => {
                let database = Database::empty().await;
                let login = database.create_role("").await;
                let script = format!(
                    "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO ANALYST; {script};
                     REVOKE ALL ON secrets FROM ANALYST"
                );
                database.execute(&script.replace("ANALYST", &login)).await;
                let setup = Setup::new().source("shop", &database.url());
                (setup.login("shop", "analyst", &login), Some(database))
            }
        };
        let app = setup.config(role_keys).start().await;
        Source { analyst: app.analyst(), app, database }
    }

    /// SQL that adds a row of `values` to `table` for each `n` from 1 to `rows`.
    fn fill(self, table: &str, values: &str, rows: u32) -> String {
        let numbers = format!(
            "WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 299)
             SELECT {values} FROM (SELECT a.i * 300 + b.i + 1 AS n FROM d a, d b) s
             WHERE n <= {rows} ORDER BY n"
        );
        let analyze = if self == Self::MySql { "ANALYZE TABLE" } else { "ANALYZE" };
        format!("INSERT INTO {table} {numbers}; {analyze} {table};")
    }
}

async fn on_mysql(script: &str) -> Setup {
    let server = Server::shared();
    let database = server.create_database(&script.replace('"', "`").replace("\\`", "\"")).await;
    let names = server.execute(&format!("SHOW TABLES FROM {database}")).await.concat();
    let names = names.into_iter().flatten().filter(|name| name != "secrets");
    let grants: Vec<_> =
        names.map(|it| format!("SELECT, SHOW VIEW ON {database}.`{it}`")).collect();
    let account =
        server.create_account(&grants.iter().map(AsRef::as_ref).collect::<Vec<_>>()).await;
    Setup::new().source("shop", &server.url(&database)).login("shop", "analyst", &account)
}

fn on_sqlite(script: &str) -> Setup {
    let setup = Setup::new().sqlite_file("shop.db", &format!("BEGIN; {script}; COMMIT"));
    let readable = "SELECT json_group_array(name) FROM sqlite_schema
                    WHERE type IN ('table', 'view') AND name <> 'secrets'";
    let file = rusqlite::Connection::open(setup.path("shop.db")).unwrap();
    let tables: String = file.query_row(readable, [], |row| row.get(0)).unwrap();
    let role = format!("[sources.shop.roles.analyst]\ntables = {tables}");
    setup.source("shop", "sqlite:shop.db").config(&role)
}

impl Source {
    async fn schema(&self, arguments: &[&str]) -> String {
        self.analyst.dq(&[&["schema"], arguments].concat()).await.ok()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let missing: Vec<_> = parts.iter().filter(|part| !text.contains(**part)).collect();
    assert!(missing.is_empty(), "{missing:#?} missing from\n{text}");
}

/// Makes a module for each test, with that test on each engine.
macro_rules! on_each_engine {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            #[ignore = "needs MariaDB or MySQL"]
            async fn on_mysql() {
                super::$test(super::Engine::MySql).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                super::$test(super::Engine::Postgres).await;
            }

            #[tokio::test]
            async fn on_sqlite() {
                super::$test(super::Engine::Sqlite).await;
            }
        }
    )*};
}
use on_each_engine;
