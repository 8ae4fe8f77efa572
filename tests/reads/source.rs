//! A database of each engine with `tests/cases/reads.schema.sql`, which a test may change.

use rusqlite::Connection;
use rusqlite::fallible_iterator::FallibleIterator;
use tempfile::TempDir;

use super::Logged;
use crate::support::app::{Setup, TestApp};
use crate::support::{mysql, postgres};

pub const SCHEMA: &str = include_str!("../cases/reads.schema.sql");

pub enum Source {
    Postgres(postgres::Database),
    MySql { server: mysql::Server, database: String },
    Sqlite(TempDir),
}

impl Source {
    pub async fn postgres() -> Self {
        let database = postgres::Database::empty().await;
        Self::in_postgres(database).await
    }

    pub async fn in_postgres(database: postgres::Database) -> Self {
        // Without statistics the server expects many rows, and would compile each query.
        database.execute(&format!("{SCHEMA} ALTER DATABASE {} SET jit = off", database.name)).await;
        Self::Postgres(database)
    }

    pub async fn mysql() -> Self {
        let server = mysql::Server::shared();
        Self::MySql { database: server.create_database(SCHEMA).await, server }
    }

    pub async fn sqlite() -> Self {
        let source = Self::Sqlite(TempDir::new().unwrap());
        source.execute(SCHEMA).await;
        source
    }

    pub async fn engine(&self) -> &'static str {
        match self {
            Self::Postgres(_) => "postgres",
            Self::MySql { server, .. } if server.is_mariadb().await => "mariadb",
            Self::MySql { .. } => "mysql",
            Self::Sqlite(_) => "sqlite",
        }
    }

    /// Runs statements as the owner, and gives their rows as text.
    pub async fn execute(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        match self {
            Self::Postgres(database) => database.execute(sql).await,
            Self::MySql { server, database } => {
                server.execute(&format!("USE {database}; {sql}")).await
            }
            Self::Sqlite(folder) => {
                let connection = Connection::open(folder.path().join("shop.db")).unwrap();
                connection.pragma_update(None, "synchronous", "off").unwrap();
                let (mut batch, mut all) = (rusqlite::Batch::new(&connection, sql), Vec::new());
                while let Some(mut statement) = batch.next().unwrap() {
                    let width = statement.column_count();
                    let rows = statement.query([]).unwrap();
                    let rows = rows.map(|row| (0..width).map(|at| row.get(at)).collect());
                    all.extend(rows.collect::<Vec<_>>().unwrap());
                }
                all
            }
        }
    }

    /// Starts a proxy whose role `analyst` may read everything.
    pub async fn serve(&self) -> TestApp {
        let setup = Setup::new();
        let setup = match self {
            Self::Postgres(database) => {
                let role = database.create_role("IN ROLE pg_read_all_data").await;
                setup.source("shop", &database.url()).login("shop", "analyst", &role)
            }
            Self::MySql { server, database } => {
                let grant = format!("SELECT, SHOW VIEW, EXECUTE ON {database}.*");
                let setup = setup.source("shop", &server.url(database));
                let account = server.create_account(&[&grant]).await;
                setup.config("allow_functions = ['peek']").login("shop", "analyst", &account)
            }
            Self::Sqlite(folder) => setup
                .source("shop", &format!("sqlite:{}/shop.db", folder.path().display()))
                .config("[sources.shop.roles.analyst]\ntables = ['*']"),
        };
        setup.start().await
    }
}

/// Runs each query as the analyst, and gives its record.
pub async fn log_of(app: &TestApp, queries: &[impl AsRef<str>]) -> Vec<Logged> {
    let (analyst, auditor) = (app.analyst(), app.auditor());
    let earlier = auditor.logged("").await.len();
    for sql in queries {
        analyst.query(sql.as_ref()).await;
    }
    let log = auditor.finished(earlier + queries.len()).await;
    log.into_iter().skip(earlier).map(Logged::of).collect()
}
