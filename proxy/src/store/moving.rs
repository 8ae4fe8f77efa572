//! The two ends of a move from SQLite to PostgreSQL.

use anyhow::ensure;
use dq_api::Revision;
use dq_api::audit::{Head, Record};
use dq_api::mapping::Mappings;
use sqlx::Row;

use super::statement::{Statement, Value};
use super::{Commit, Store, StoreConnection};

impl StoreConnection {
    /// Locks the store that is to be moved.
    pub async fn begin_move_to(self, target: &Store) -> anyhow::Result<Commit> {
        self.lock(Some(&target.to_string())).await
    }

    /// Locks the store that is to be filled.
    pub async fn begin_filling(self) -> anyhow::Result<Commit> {
        let mut commit = self.begin().await?;
        let tip = commit.tip();
        ensure!(
            tip.head == Head::EMPTY && tip.revision == Revision(0),
            "it already holds a log, from an earlier move or from `dq-proxy init`, and two logs \
             cannot be joined"
        );
        // Nobody can be waiting to write to an empty store.
        commit.link.run("SET LOCAL idle_in_transaction_session_timeout = '1min'").await?;
        Ok(commit)
    }
}

impl Commit {
    /// The next page of the records after `after`.
    pub async fn records(&mut self, after: u64) -> anyhow::Result<Vec<Record>> {
        let through = self.tip().head.seq;
        self.link.records(after, through).await
    }

    pub async fn mappings(&mut self) -> anyhow::Result<Mappings> {
        self.link.mappings().await
    }

    /// One revision at a time, since each may be large.
    pub async fn copy_mappings_to(&mut self, target: &mut Self) -> anyhow::Result<()> {
        let insert = "INSERT INTO dq_mappings (revision, time, actor, difference, mappings)";
        let next = "SELECT revision, time, actor, difference, mappings FROM dq_mappings \
            WHERE revision > $1 ORDER BY revision LIMIT 1";
        let mut revision = i64::MIN;
        while let Some(row) =
            sqlx::query(next).bind(revision).fetch_optional(&mut self.link.connection).await?
        {
            revision = row.try_get(0)?;
            let mut values = vec![Value::from(revision)];
            for column in 1..row.len() {
                values.push(Value::Text(row.try_get(column)?));
            }
            target.link.insert(insert, values).await?;
        }
        Ok(())
    }

    /// Commits the mark that makes every proxy refuse this store, also one that has it open.
    pub async fn seal(mut self, target: &Store) -> anyhow::Result<StoreConnection> {
        let mut mark = Statement::new("UPDATE dq_store SET moved_to = ");
        mark.bind(Value::text(target));
        self.link.fetch(mark).await?;
        self.finish(&[]).await
    }
}
