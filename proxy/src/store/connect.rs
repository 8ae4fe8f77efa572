//! Connections to the store. The audit writer keeps one open. Each read of the log opens its own,
//! so that reads wait neither for the writer nor for each other.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, ConnectOptions, Connection};
use url::Url;

use super::open_file::{OpenFile, SharedWal};
use crate::config::{self, Database, Password};
use crate::net::certificate;

/// `synchronous = FULL` makes a commit survive a power cut as well as a crash. A checkpoint holds up
/// every query and mostly copies the same few pages, so checkpoints are rarer than by default.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 4000; PRAGMA synchronous = FULL; \
    PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864; \
    PRAGMA wal_autocheckpoint = 8000";
const SQLITE_PROCEDURES: &str = include_str!("append.sqlite.sql");
const SNAPSHOT_ON_POSTGRES: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// Where the store is and how to connect to it. It holds no connection.
#[derive(Debug, Clone)]
pub struct Store {
    pub(super) database: Database,
    postgres_url: Option<Url>,
    password: Option<Password>,
    retention: Option<Duration>,
    wal: SharedWal,
}

/// An open connection. Drop it after an error, which rolls back any transaction that it began.
pub struct StoreConnection {
    /// The SQLite file that was opened. `None` on PostgreSQL. It is dropped before `driver`, because
    /// closing the last connection deletes the write-ahead log.
    pub(super) file: Option<OpenFile>,
    pub(super) driver: AnyConnection,
}

impl Store {
    pub fn new(settings: &config::Store) -> Self {
        sqlx::any::install_default_drivers();
        Self {
            database: settings.database.clone(),
            postgres_url: settings.driver_url.clone(),
            password: settings.password.clone(),
            retention: settings.retention,
            wal: SharedWal::default(),
        }
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.database, Database::Sqlite(_))
    }

    pub fn retention(&self) -> Option<Duration> {
        self.retention
    }

    /// Opens a connection. A missing store is an error, and is never created here.
    pub async fn connect(&self) -> anyhow::Result<StoreConnection> {
        let (url, file) = match &self.database {
            Database::Sqlite(path) => (sqlite_url(path)?, Some(OpenFile::at(path, &self.wal)?)),
            _ => (self.url_with_password().await?, None),
        };
        let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
        let driver = options.connect().await.map_err(|cause| with_remedy(cause.into()))?;
        let mut connection = StoreConnection { driver, file };
        if connection.file.is_some() {
            connection.run(SQLITE_SETTINGS).await?;
            connection.run(SQLITE_PROCEDURES).await?;
        }
        connection.file.iter_mut().for_each(OpenFile::pin_wal);
        Ok(connection)
    }

    async fn url_with_password(&self) -> anyhow::Result<Url> {
        let mut url = self.postgres_url.clone().context("a store is on SQLite or PostgreSQL")?;
        if let Some(password) = &self.password {
            let password = password.read().await.context("store")?;
            url.query_pairs_mut().append_pair("password", password.expose_secret());
        }
        Ok(url)
    }
}

impl std::fmt::Display for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.database.fmt(f)
    }
}

fn with_remedy(cause: anyhow::Error) -> anyhow::Error {
    match certificate::version_remedy(&cause) {
        Some(remedy) => cause.context(remedy),
        None => cause,
    }
}

fn sqlite_url(path: &Path) -> anyhow::Result<Url> {
    let path = path.to_str().context("the store's path is not UTF-8")?;
    Ok(format!("sqlite:{}?mode=rw", utf8_percent_encode(path, NON_ALPHANUMERIC)).parse()?)
}

impl StoreConnection {
    /// Chooses between two spellings of a piece of SQL.
    pub(super) fn dialect(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if self.file.is_some() { sqlite } else { postgres }
    }

    /// Begins a read transaction, in which every statement sees the same state of the store.
    pub async fn begin_snapshot(&mut self) -> anyhow::Result<()> {
        self.run(self.dialect("BEGIN", SNAPSHOT_ON_POSTGRES)).await
    }

    pub async fn end_snapshot(&mut self) -> anyhow::Result<()> {
        self.run("ROLLBACK").await
    }

    /// Closes the connection. On SQLite it first checkpoints the write-ahead log, because people
    /// tend to copy only the main file.
    pub async fn close(mut self) {
        if self.file.take().is_some() {
            // A failure loses nothing: records that stay in the write-ahead log are durable too.
            let _ = self.run("PRAGMA wal_checkpoint(PASSIVE)").await;
        }
        let _ = self.driver.close().await;
    }

    pub(super) async fn run(&mut self, fixed_sql: &'static str) -> anyhow::Result<()> {
        sqlx::raw_sql(fixed_sql).execute(&mut self.driver).await?;
        Ok(())
    }
}
