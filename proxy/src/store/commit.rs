//! One transaction that extends the chain, under a lock that every replica takes. Every query waits
//! for one, so each step is a single exchange with the store.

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
const FINISH_ON_SQLITE: &str = include_str!("append.sqlite.sql");
const APPEND_ON_POSTGRES: &str = "SELECT dq_append($1::jsonb, $2::jsonb, $3::jsonb, $4::jsonb)";
const APPEND_AFTER: &str =
    "SELECT dq_append_after($5, $6, $7, $1::jsonb, $2::jsonb, $3::jsonb, $4::jsonb)";

/// The end of the chain, and what else a commit depends on.
#[derive(Debug, Clone)]
pub struct Tip {
    pub head: Head,
    pub signature: Option<Signature>,
    pub revision: Revision,
    oldest_release: String,
}

/// It owns its connection, so that if it is dropped midway the connection goes too.
pub struct Commit {
    pub(super) link: StoreConnection,
    tip: Tip,
}

impl Tip {
    /// A store that moved to `moving_to` is accepted, so that a move which broke off can be repeated.
    fn read(row: &AnyRow, moving_to: Option<&str>) -> anyhow::Result<Self> {
        let oldest_release: String = row.try_get("oldest_release")?;
        setup::ensure_may_open(&oldest_release)?;
        let moved_to: Option<String> = row.try_get("moved_to")?;
        if let Some(place) = moved_to.filter(|place| Some(place.as_str()) != moving_to) {
            bail!("the store was moved to {place}: set store.url to that");
        }
        let revision = Revision(row.try_get::<i64, _>("revision")?.try_into()?);
        Ok(Self { head: head_of(row)?, signature: signature_of(row)?, revision, oldest_release })
    }
}

impl StoreConnection {
    pub async fn begin(self) -> anyhow::Result<Commit> {
        self.lock(None).await
    }

    pub(super) async fn lock(mut self, moving_to: Option<&str>) -> anyhow::Result<Commit> {
        let connection = &mut self.connection;
        let rows = match self.file {
            Some(_) => sqlx::query(BEGIN_ON_SQLITE).fetch_all(connection).await?,
            None => sqlx::raw_sql(BEGIN_ON_POSTGRES).fetch_all(connection).await?,
        };
        self.ensure_in_place()?;
        let tip = Tip::read(rows.first().context("its table dq_store is empty")?, moving_to)?;
        Ok(Commit { link: self, tip })
    }

    pub async fn tip(&mut self) -> anyhow::Result<Tip> {
        self.ensure_in_place()?;
        Tip::read(&sqlx::query("SELECT * FROM dq_tip").fetch_one(&mut self.connection).await?, None)
    }

    /// On PostgreSQL: commits `records` in one round trip if the tip is still `known`, and says
    /// whether it was. After an error they may be in the store, or may yet arrive.
    pub async fn append_after(
        &mut self,
        known: &Tip,
        records: &[NewRecord],
    ) -> anyhow::Result<bool> {
        let mut append = with_rows(APPEND_AFTER, records)?;
        append.give(Value::text(known.head.hash)).give(i64::from(known.revision.0));
        append.give(Value::text(&known.oldest_release));
        Ok(self.fetch(append).await?.first().context("the store gave no answer")?.try_get(0)?)
    }

    fn ensure_in_place(&self) -> anyhow::Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| file.ensure_in_place())
    }
}

impl Commit {
    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    /// `None` if there is no such record, or no longer.
    pub async fn hash_at(&mut self, seq: u64) -> anyhow::Result<Option<Hash>> {
        let mut find = Statement::new("SELECT seq, hash FROM dq_audit_events WHERE seq = ");
        find.bind(Value::seq(seq));
        self.link.fetch(find).await?.first().map(|row| Ok(head_of(row)?.hash)).transpose()
    }

    /// Deletes the records up to `through`, unless another replica has already deleted `first`.
    pub async fn prune(&mut self, first: u64, through: u64) -> anyhow::Result<bool> {
        if self.hash_at(first).await?.is_none() {
            return Ok(false);
        }
        for table in ["dq_audit_tables", "dq_audit_queries", "dq_audit_events"] {
            let mut delete = Statement::new("DELETE FROM ");
            delete.push(table).push(" WHERE seq BETWEEN ").bind(Value::seq(first));
            delete.push(" AND ").bind(Value::seq(through));
            self.link.fetch(delete).await?;
        }
        Ok(true)
    }

    /// On PostgreSQL: adds `records`, and leaves the transaction open.
    pub async fn append(&mut self, records: &[NewRecord]) -> anyhow::Result<()> {
        self.link.fetch(with_rows(APPEND_ON_POSTGRES, records)?).await.map(drop)
    }

    /// Adds `records` and commits. When this returns, they are on disk.
    pub async fn finish(mut self, records: &[NewRecord]) -> anyhow::Result<StoreConnection> {
        if self.link.file.is_some() {
            self.link.fetch(with_rows(FINISH_ON_SQLITE, records)?).await?;
            return Ok(self.link);
        }
        if !records.is_empty() {
            self.append(records).await?;
        }
        self.link.run("COMMIT").await?;
        Ok(self.link)
    }
}

fn with_rows(sql: &'static str, records: &[NewRecord]) -> anyhow::Result<Statement> {
    let mut statement = Statement::new(sql);
    for array in rows::encode(records)? {
        statement.give(Value::Text(Some(array)));
    }
    Ok(statement)
}
