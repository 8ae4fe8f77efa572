//! The store's part of `dq-proxy move-store`: reading the old SQLite store, and filling the new
//! PostgreSQL store.

use anyhow::ensure;
use dq_api::Revision;
use dq_api::audit::{Head, Record};
use dq_api::mapping::Mappings;
use sqlx::Row;

use super::statement::{Statement, Value};
use super::{Store, StoreConnection, Transaction};

impl StoreConnection {
    /// Locks the old store, which is being moved to `target`.
    pub async fn begin_export_to(self, target: &Store) -> anyhow::Result<Transaction> {
        self.lock(Some(&target.to_string())).await
    }

    /// Locks the new store, which must be empty.
    pub async fn begin_import(self) -> anyhow::Result<Transaction> {
        let mut transaction = self.begin().await?;
        let tip = transaction.tip();
        ensure!(
            tip.head == Head::EMPTY && tip.revision == Revision(0),
            "it already holds a log, from an earlier move or from `dq-proxy init`, and two logs \
             cannot be joined"
        );
        // The usual 3 s limit protects replicas that wait for the lock. An empty store has none.
        transaction
            .connection
            .run("SET LOCAL idle_in_transaction_session_timeout = '1min'")
            .await?;
        Ok(transaction)
    }
}

impl Transaction {
    /// The next page of the records after `after`.
    pub async fn records(&mut self, after: u64) -> anyhow::Result<Vec<Record>> {
        let through = self.tip().head.seq;
        self.connection.records(after, through).await
    }

    pub async fn mappings(&mut self) -> anyhow::Result<Mappings> {
        self.connection.mappings().await
    }

    /// Copies every revision of the mappings, one at a time because each may be large.
    pub async fn copy_mappings_to(&mut self, target: &mut Self) -> anyhow::Result<()> {
        let insert = "INSERT INTO dq_mappings (revision, time, actor, difference, mappings)";
        let next = "SELECT revision, time, actor, difference, mappings FROM dq_mappings \
            WHERE revision > $1 ORDER BY revision LIMIT 1";
        let mut revision = i64::MIN;
        while let Some(row) =
            sqlx::query(next).bind(revision).fetch_optional(&mut self.connection.driver).await?
        {
            revision = row.try_get(0)?;
            let mut values = vec![Value::from(revision)];
            for column in 1..row.len() {
                values.push(Value::Text(row.try_get(column)?));
            }
            target.connection.insert(insert, values).await?;
        }
        Ok(())
    }

    /// Records where the store was moved, and commits. From then on every proxy refuses this store,
    /// including a proxy that already has it open.
    pub async fn mark_moved_to(mut self, target: &Store) -> anyhow::Result<StoreConnection> {
        let mut mark = Statement::new("UPDATE dq_store SET moved_to = ");
        mark.bind(Value::text(target));
        self.connection.fetch(mark).await?;
        self.commit(&[]).await
    }
}
