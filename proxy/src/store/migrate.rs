//! Brings a store's tables up to date, in one transaction under a lock. The driver's own migrator
//! takes no lock on SQLite, and on PostgreSQL one that a stalled replica would keep.

use anyhow::{Context, ensure};
use dq_api::audit::Hash;
use sqlx::AssertSqlSafe;

use super::APPLICATION_ID;
use super::statement::Value;
use super::{Store, StoreConnection};

/// In order. A released migration is never edited: stores remember its checksum.
const ON_SQLITE: &[&str] = &[include_str!("../../../migrations/sqlite/0001_store.sql")];
const ON_POSTGRES: &[&str] = &[include_str!("../../../migrations/postgres/0001_store.sql")];

const LOCK_ON_POSTGRES: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('dq_migrations')); END $$";
const CREATE_LEDGER: &str =
    "CREATE TABLE IF NOT EXISTS dq_migrations (version BIGINT PRIMARY KEY, sha256 TEXT NOT NULL)";

impl Store {
    /// Safe for several replicas at once, and for a store that a later release has added to.
    /// With nothing to do it takes no lock, and needs no right to create tables.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let mut link = self.connect().await?;
        if link.has_store_tables().await? && link.missing_migrations().await?.is_empty() {
            return Ok(());
        }
        if link.file.is_some() {
            // The engines refuse a file with this mark, under any name.
            let lock = format!("BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}");
            sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut link.connection).await?;
        } else {
            link.run(LOCK_ON_POSTGRES).await?;
        }
        link.run(CREATE_LEDGER).await?;
        for (version, script) in link.missing_migrations().await? {
            link.run(script).await.with_context(|| format!("migration {version} failed"))?;
            let row = [Value::from(version), Value::text(checksum(script))];
            link.insert("INSERT INTO dq_migrations (version, sha256)", row).await?;
        }
        link.run("COMMIT").await?;
        link.close().await;
        Ok(())
    }
}

impl StoreConnection {
    async fn missing_migrations(&mut self) -> anyhow::Result<Vec<(i64, &'static str)>> {
        let read = sqlx::query_as("SELECT version, sha256 FROM dq_migrations");
        let applied: Vec<(i64, String)> = read.fetch_all(&mut self.connection).await?;
        let scripts = if self.file.is_some() { ON_SQLITE } else { ON_POSTGRES };
        let mut missing = Vec::new();
        for (version, script) in (1..).zip(scripts) {
            match applied.iter().find(|(applied, _)| *applied == version) {
                Some((_, sha256)) => ensure!(
                    *sha256 == checksum(script),
                    "its migration {version} is not the one that this build of dq holds"
                ),
                None => missing.push((version, *script)),
            }
        }
        Ok(missing)
    }
}

fn checksum(script: &str) -> String {
    Hash::of(&[script.as_bytes()]).to_string()
}
