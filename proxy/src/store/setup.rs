//! Creates a store, and checks whether one exists and may be opened by this release.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{bail, ensure};

use super::APPLICATION_ID;
use super::{Store, StoreConnection, with_timeout};
use crate::config::Database;
use crate::files;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

impl Store {
    /// Whether the store exists and holds at least one record or revision. This writes nothing.
    pub async fn exists(&self) -> anyhow::Result<bool> {
        if matches!(&self.database, Database::Sqlite(path) if !path.try_exists()?) {
            return Ok(false);
        }
        let mut connection = self.connect().await?;
        if !connection.has_store_tables().await? {
            return Ok(false);
        }
        // Check the release first, because a later release may have changed every other table.
        let read = sqlx::query_scalar("SELECT oldest_release FROM dq_store");
        let oldest: String = read.fetch_one(&mut connection.driver).await?;
        ensure_may_open(&oldest)?;
        Ok(connection.count("SELECT seq + revision FROM dq_tip").await? > 0)
    }

    /// Creates the tables of a new store. Several replicas may call this at once.
    pub async fn create(&self) -> anyhow::Result<()> {
        if let Database::Sqlite(path) = &self.database {
            fs::create_dir_all(files::folder_of(path))?;
            if !path.try_exists()? {
                File::options().append(true).create(true).mode(0o600).open(path)?;
            }
        }
        with_timeout(async {
            let mut connection = self.connect().await?;
            if self.is_sqlite() {
                connection.prepare_file().await
            } else {
                connection.check_encoding().await
            }
        })
        .await?;
        self.migrate().await
    }
}

impl StoreConnection {
    async fn count(&mut self, sql: &'static str) -> anyhow::Result<i64> {
        Ok(sqlx::query_scalar(sql).fetch_one(&mut self.driver).await?)
    }

    pub(super) async fn has_store_tables(&mut self) -> anyhow::Result<bool> {
        let sql = match self.file {
            Some(_) => "SELECT count(*) FROM sqlite_schema WHERE name = 'dq_store'",
            None => "SELECT count(to_regclass('dq_store'))",
        };
        Ok(self.count(sql).await? > 0)
    }

    async fn prepare_file(&mut self) -> anyhow::Result<()> {
        let foreign = "SELECT count(*) FROM sqlite_schema, pragma_application_id \
            WHERE application_id <> $1";
        let foreign = sqlx::query_scalar(foreign).bind(i64::from(APPLICATION_ID));
        let foreign: i64 = foreign.fetch_one(&mut self.driver).await?;
        ensure!(foreign == 0, "it holds another database: give the store a file of its own");
        // A commit changes a few bytes in each of many pages, and writes every one of them whole.
        self.run("PRAGMA page_size = 2048").await?;
        // If two processes switch to WAL at once, SQLite fails one of them and ignores its
        // `busy_timeout`, so retry.
        while let Err(error) = self.run("PRAGMA journal_mode = WAL").await {
            ensure!(error.to_string().contains("database is locked"), error);
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// Requires UTF-8. In another encoding, one caller's text could fail a commit that also holds
    /// other callers' events.
    async fn check_encoding(&mut self) -> anyhow::Result<()> {
        let unicode = self.count("SELECT count(*) WHERE getdatabaseencoding() = 'UTF8'").await? > 0;
        ensure!(unicode, "its database must be created with ENCODING 'UTF8'");
        Ok(())
    }
}

pub(super) fn ensure_may_open(oldest_release: &str) -> anyhow::Result<()> {
    let numbers = |release: &str| -> Vec<u64> {
        let parts = release.split(['.', '-', '+']).take(3);
        parts.map(|part| part.parse().unwrap_or(u64::MAX)).collect()
    };
    if numbers(RELEASE) < numbers(oldest_release) {
        bail!("it needs dq {oldest_release} or later, and this is {RELEASE}");
    }
    Ok(())
}
