//! A write transaction, which holds the chain's lock. Every replica takes the same lock.
//!
//! Every query waits for one of these transactions, so each step is a single round trip.

use std::ops::RangeInclusive;

use anyhow::{Context, bail};
use dq_api::Revision;
use dq_api::audit::{Hash, Head, Signature};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::records::{head_of, signature_of};
use super::statement::{Statement, Value};
use super::{NewRecord, StoreConnection, rows, setup};

const BEGIN_ON_SQLITE: &str = "BEGIN IMMEDIATE; SELECT * FROM dq_tip";
const BEGIN_ON_POSTGRES: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT * FROM dq_lock()";
const COMMIT_ON_SQLITE: &str = "INSERT INTO dq_append VALUES ($1, $2, $3, $4, $5, $6); COMMIT";
const APPEND_ON_POSTGRES: &str =
    "SELECT dq_append($1::jsonb, $2::jsonb, $3::jsonb, $4::jsonb, $5::jsonb, $6)";
const APPEND_AFTER_ON_SQLITE: &str =
    "INSERT INTO dq_append_after VALUES ($7, $8, $9, $1, $2, $3, $4, $5, $6)";
/// The error by which SQLite's `dq_append_after` says that it wrote nothing.
const TIP_HAS_CHANGED: &str = "the tip has changed";
const APPEND_AFTER_ON_POSTGRES: &str =
    "SELECT dq_append_after($7, $8, $9, $1::jsonb, $2::jsonb, $3::jsonb, $4::jsonb, $5::jsonb, $6)";
/// Deletes the profiles that only the queries from record `$1` to record `$2` have.
const DELETE_PROFILES: &str = "DELETE FROM dq_audit_terms WHERE profile IN ( \
    SELECT profile FROM (SELECT DISTINCT profile FROM dq_audit_queries WHERE seq BETWEEN $1 AND $2) old \
    WHERE (SELECT q.seq FROM dq_audit_queries q WHERE q.profile = old.profile AND q.seq + 0 > $2 \
      ORDER BY q.time_us DESC LIMIT 1) IS NULL)";

/// The chain's last record, and the rest of the store's state that a commit depends on.
#[derive(Debug, Clone)]
pub struct Tip {
    pub head: Head,
    pub signature: Option<Signature>,
    pub revision: Revision,
    oldest_release: String,
}

/// An open transaction that holds the chain's lock. It owns its connection, so dropping it closes
/// the connection, which rolls back and frees the lock.
pub struct Transaction {
    pub(super) connection: StoreConnection,
    pub(super) tip: Tip,
}

impl Tip {
    /// Fails if the store needs a later release or was moved. A store that was moved to
    /// `move_target` is accepted, so that a failed move can be repeated.
    fn read(row: &AnyRow, move_target: Option<&str>) -> anyhow::Result<Self> {
        let oldest_release: String = row.try_get("oldest_release")?;
        setup::ensure_may_open(&oldest_release)?;
        let moved_to: Option<String> = row.try_get("moved_to")?;
        if let Some(target) = moved_to.filter(|target| Some(target.as_str()) != move_target) {
            bail!("the store was moved to {target}: set store.url to that");
        }
        let revision = Revision(row.try_get::<i64, _>("revision")?.try_into()?);
        Ok(Self { head: head_of(row)?, signature: signature_of(row)?, revision, oldest_release })
    }
}

impl StoreConnection {
    /// Begins a transaction, takes the chain's lock and reads the tip.
    pub async fn begin(self) -> anyhow::Result<Transaction> {
        self.lock(None).await
    }

    pub(super) async fn lock(mut self, move_target: Option<&str>) -> anyhow::Result<Transaction> {
        let driver = &mut self.driver;
        let rows = match self.file {
            Some(_) => sqlx::query(BEGIN_ON_SQLITE).fetch_all(driver).await?,
            None => sqlx::raw_sql(BEGIN_ON_POSTGRES).fetch_all(driver).await?,
        };
        self.ensure_not_replaced().await?;
        let tip = Tip::read(rows.first().context("its table dq_store is empty")?, move_target)?;
        Ok(Transaction { connection: self, tip })
    }

    /// Reads the tip without taking the lock.
    pub async fn tip(&mut self) -> anyhow::Result<Tip> {
        self.ensure_not_replaced().await?;
        Tip::read(&sqlx::query("SELECT * FROM dq_tip").fetch_one(&mut self.driver).await?, None)
    }

    /// Commits `records` in one round trip if the store's tip is still `expected`, and returns
    /// whether it was.
    ///
    /// After an error the records may already be in the store, or may still arrive there later.
    pub async fn append_after(
        &mut self,
        expected: &Tip,
        records: &[NewRecord],
    ) -> anyhow::Result<bool> {
        self.ensure_not_replaced().await?;
        let sql = self.dialect(APPEND_AFTER_ON_SQLITE, APPEND_AFTER_ON_POSTGRES);
        let mut append = with_rows(sql, records)?;
        append.add_value(Value::text(expected.head.hash)).add_value(i64::from(expected.revision.0));
        append.add_value(Value::text(&expected.oldest_release));
        match self.fetch(append).await {
            Ok(_) if self.file.is_some() => Ok(true),
            Ok(rows) => Ok(rows.first().context("the store gave no answer")?.try_get(0)?),
            Err(error) if error.to_string().ends_with(TIP_HAS_CHANGED) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn ensure_not_replaced(&mut self) -> anyhow::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let checked = file.ensure_not_replaced();
        if checked.is_err() && file.has_lost_wal() {
            // Only the open connections can still read the lost file. SQLite copies its records to
            // the main file when the last one closes, but not if two close at the same moment.
            let _ = self.run("ROLLBACK").await;
            let _ = self.run("PRAGMA wal_checkpoint(FULL)").await;
        }
        checked
    }
}

impl Transaction {
    /// The tip that was read with the lock. Its revision follows this transaction's own changes.
    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    /// The hash of record `seq`. `None` if that record was never written or has been pruned.
    pub async fn hash_at(&mut self, seq: u64) -> anyhow::Result<Option<Hash>> {
        let mut find = Statement::new("SELECT seq, hash FROM dq_audit_events WHERE seq = ");
        find.bind(Value::seq(seq));
        self.connection.fetch(find).await?.first().map(|row| Ok(head_of(row)?.hash)).transpose()
    }

    /// Deletes the records in `range`, and their search rows.
    pub(super) async fn delete_records(
        &mut self,
        range: &RangeInclusive<u64>,
    ) -> anyhow::Result<()> {
        let mut profiles = Statement::new(DELETE_PROFILES);
        profiles.add_value(Value::seq(*range.start())).add_value(Value::seq(*range.end()));
        self.connection.fetch(profiles).await?;
        for table in ["dq_audit_tables", "dq_audit_queries", "dq_audit_events"] {
            let mut delete = Statement::new("DELETE FROM ");
            delete.push(table).push(" WHERE seq BETWEEN ").bind(Value::seq(*range.start()));
            delete.push(" AND ").bind(Value::seq(*range.end()));
            self.connection.fetch(delete).await?;
        }
        Ok(())
    }

    /// Adds `records` and leaves the transaction open. PostgreSQL only.
    pub async fn append(&mut self, records: &[NewRecord]) -> anyhow::Result<()> {
        self.connection.fetch(with_rows(APPEND_ON_POSTGRES, records)?).await.map(drop)
    }

    /// Adds `records` and commits. When this returns, they are on disk.
    pub async fn commit(mut self, records: &[NewRecord]) -> anyhow::Result<StoreConnection> {
        if self.connection.file.is_some() {
            self.connection.fetch(with_rows(COMMIT_ON_SQLITE, records)?).await?;
            return Ok(self.connection);
        }
        if !records.is_empty() {
            self.append(records).await?;
        }
        self.connection.run("COMMIT").await?;
        Ok(self.connection)
    }
}

fn with_rows(sql: &'static str, records: &[NewRecord]) -> anyhow::Result<Statement> {
    let mut statement = Statement::new(sql);
    for value in rows::encode(records)? {
        statement.add_value(value);
    }
    Ok(statement)
}
