//! Creating a store, recognising one, and bringing it up to date.

use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, bail, ensure};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlStr};

use super::{Link, Store};
use crate::config::Database;
use crate::engine::STORE_APPLICATION_ID;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// In order. A released migration is never edited: stores remember its checksum.
const SQLITE_MIGRATIONS: &[(&str, &str)] =
    &[("store", include_str!("../../../migrations/sqlite/0001_store.sql"))];
const POSTGRES_MIGRATIONS: &[(&str, &str)] =
    &[("store", include_str!("../../../migrations/postgres/0001_store.sql"))];

impl Store {
    /// Whether there is a store here whose log was begun. It changes nothing.
    pub async fn exists(&self) -> anyhow::Result<bool> {
        if matches!(&self.database, Database::Sqlite(path) if !path.try_exists()?) {
            return Ok(false);
        }
        let mut link = self.connect().await?;
        if !link.has_store_tables().await? {
            return Ok(false);
        }
        link.refuse_if_too_new().await?;
        Ok(link
            .count("SELECT count(*) FROM (SELECT 1 FROM dq_audit_events LIMIT 1) AS one")
            .await?
            > 0)
    }

    /// Makes the tables of a new store.
    pub async fn create(&self) -> anyhow::Result<()> {
        if let Database::Sqlite(path) = &self.database {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            let mut options = std::fs::File::options();
            options.append(true).create(true).mode(0o600).open(path)?;
            self.connect().await?.claim_file().await?;
        }
        self.migrate().await
    }

    /// Safe for several replicas at once, and for a store that a later release has added to.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let mut link = self.connect().await?;
        let scripts = if link.file.is_some() {
            link.run("PRAGMA journal_mode = WAL").await?;
            SQLITE_MIGRATIONS
        } else {
            POSTGRES_MIGRATIONS
        };
        let migrations = (1..).zip(scripts).map(|(version, (name, sql))| {
            let sql = SqlStr::from_static(sql);
            Migration::new(version, (*name).into(), MigrationType::Simple, sql, false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        migrator.set_ignore_missing(true).dangerous_set_table_name("dq_migrations");
        migrator.run_direct(None, &mut link.connection, false).await.context("cannot migrate it")
    }
}

impl Link {
    async fn count(&mut self, sql: &'static str) -> anyhow::Result<i64> {
        Ok(sqlx::query_scalar(sql).fetch_one(&mut self.connection).await?)
    }

    async fn has_store_tables(&mut self) -> anyhow::Result<bool> {
        let sql = match self.file {
            Some(_) => "SELECT count(*) FROM sqlite_schema WHERE name = 'dq_store'",
            None => "SELECT count(to_regclass('dq_store'))",
        };
        Ok(self.count(sql).await? > 0)
    }

    /// Marks an empty SQLite file as a store, which the engines then refuse under any name.
    async fn claim_file(&mut self) -> anyhow::Result<()> {
        let ours = self.count("PRAGMA application_id").await? == i64::from(STORE_APPLICATION_ID);
        let empty = self.count("SELECT count(*) FROM sqlite_schema").await? == 0;
        ensure!(ours || empty, "it holds another database: give the store a file of its own");
        let mark = format!("PRAGMA application_id = {STORE_APPLICATION_ID}");
        sqlx::raw_sql(AssertSqlSafe(mark)).execute(&mut self.connection).await?;
        Ok(())
    }

    async fn refuse_if_too_new(&mut self) -> anyhow::Result<()> {
        let read = sqlx::query_scalar("SELECT oldest_release FROM dq_store");
        let oldest: String = read.fetch_one(&mut self.connection).await?;
        ensure_may_open(&oldest)
    }
}

pub(super) fn ensure_may_open(oldest_release: &str) -> anyhow::Result<()> {
    let numbers = |release: &str| -> Vec<u64> {
        release.split(['.', '-']).take(3).map(|part| part.parse().unwrap_or(u64::MAX)).collect()
    };
    if numbers(RELEASE) < numbers(oldest_release) {
        bail!("it needs dq {oldest_release} or later, and this is {RELEASE}");
    }
    Ok(())
}
