//! Brings a store's tables up to date, in one transaction under a lock.
//!
//! sqlx's own migrator is not used: it takes no lock on SQLite, and on PostgreSQL it takes a lock
//! that a stalled replica would hold indefinitely.

use anyhow::{Context, ensure};
use dq_api::audit::Hash;
use sqlx::AssertSqlSafe;

use super::APPLICATION_ID;
use super::statement::Value;
use super::{Store, StoreConnection};

/// The migrations, oldest first. Never edit a released one: stores record its checksum.
const ON_SQLITE: &[&str] = &[
    include_str!("../../../migrations/sqlite/0001_store.sql"),
    include_str!("../../../migrations/sqlite/0002_budgets.sql"),
    include_str!("../../../migrations/sqlite/0003_requests.sql"),
    include_str!("../../../migrations/sqlite/0004_search.sql"),
    include_str!("../../../migrations/sqlite/0005_cheaper_commits.sql"),
];
const ON_POSTGRES: &[&str] = &[
    include_str!("../../../migrations/postgres/0001_store.sql"),
    include_str!("../../../migrations/postgres/0002_budgets.sql"),
    include_str!("../../../migrations/postgres/0003_requests.sql"),
    include_str!("../../../migrations/postgres/0004_search.sql"),
    include_str!("../../../migrations/postgres/0005_cheaper_commits.sql"),
];

const LOCK_ON_POSTGRES: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('dq_migrations')); END $$";
const CREATE_MIGRATIONS_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS dq_migrations (version BIGINT PRIMARY KEY, sha256 TEXT NOT NULL)";

impl Store {
    /// Applies the missing migrations. Several replicas may call this at once, and a store that a
    /// later release has migrated further is accepted. If no migration is missing, this takes no
    /// lock and needs no right to create tables.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let mut connection = self.connect().await?;
        if connection.has_store_tables().await? && connection.missing_migrations().await?.is_empty()
        {
            return Ok(());
        }
        if connection.file.is_some() {
            // The SQLite engine refuses a file with this ID, so the store can never be a source.
            let lock = format!("BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}");
            sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut connection.driver).await?;
        } else {
            connection.run(LOCK_ON_POSTGRES).await?;
        }
        connection.run(CREATE_MIGRATIONS_TABLE).await?;
        for (version, script) in connection.missing_migrations().await? {
            connection.run(script).await.with_context(|| format!("migration {version} failed"))?;
            let row = [Value::from(version), Value::text(checksum(script))];
            connection.insert("INSERT INTO dq_migrations (version, sha256)", row).await?;
        }
        connection.run("COMMIT").await?;
        connection.close().await;
        Ok(())
    }
}

impl StoreConnection {
    async fn missing_migrations(&mut self) -> anyhow::Result<Vec<(i64, &'static str)>> {
        let read = sqlx::query_as("SELECT version, sha256 FROM dq_migrations");
        let applied: Vec<(i64, String)> = read.fetch_all(&mut self.driver).await?;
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
