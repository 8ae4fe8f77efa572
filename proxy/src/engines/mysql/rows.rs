//! The rows of a running query.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dq_api::Error;
use dq_api::query::Param;
use tokio::time::timeout;

use super::connector::Connector;
use super::error::{self, SessionError};
use super::{Lease, statement, warnings};
use crate::engines::shared::pool::{Pool, Session};
use crate::query::{Column, Deadline, Job, Row, RowSource, Statement};

/// Reading this much of an unwanted result is cheaper than logging in again to kill its query.
const SKIP_BYTES: usize = 1 << 20;
const SKIP_TIMEOUT: Duration = Duration::from_millis(100);
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const WARNINGS_UNREAD: &str = "dq stopped before the database reported its warnings, \
    so a NULL may stand for a value that was too long for it";

pub struct Rows {
    lease: Lease,
    pool: Arc<Pool<Connector>>,
    columns: Vec<Column>,
    params: Vec<Param>,
    notes: Vec<String>,
    deadline: Deadline,
    /// How many more rows will be asked for, at most.
    rows_left: u64,
    /// Whether a row held a NULL that the server's warnings could still explain.
    has_unchecked_null: bool,
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        let deadline = self.deadline;
        self.read_row(row).await.map_err(|cause| error::for_caller(cause, "", deadline))
    }

    fn notes(&self) -> Vec<String> {
        let unread = self.has_unchecked_null.then(|| WARNINGS_UNREAD.into());
        self.notes.iter().cloned().chain(unread).collect()
    }
}

impl Rows {
    /// Starts `statement` with `prefix` before it.
    pub async fn start(
        pool: &Arc<Pool<Connector>>,
        mut lease: Lease,
        job: Job<'_>,
        prefix: &str,
        statement: Statement<'_>,
    ) -> Result<Self, Error> {
        let notes = statement::start(&mut lease, job, prefix, statement).await?;
        Ok(Self {
            columns: lease.fields().iter().map(|field| field.column.clone()).collect(),
            lease,
            pool: Arc::clone(pool),
            params: statement.params.into(),
            notes,
            deadline: job.deadline,
            rows_left: row_limit(job),
            has_unchecked_null: false,
        })
    }

    pub fn remove_from_column_names(&mut self, text: &str) {
        self.columns.iter_mut().for_each(|column| column.name = column.name.replace(text, ""));
    }

    async fn read_row(&mut self, row: &mut Row) -> Result<bool, SessionError> {
        if !self.lease.next_row(row).await? {
            return self.finish(self.lease.has_warnings()).await.map(|()| false);
        }
        self.has_unchecked_null |= row.cells().any(|cell| cell.is_none());
        self.rows_left = self.rows_left.saturating_sub(1);
        if self.rows_left == 0 {
            self.finish_early().await?;
        }
        Ok(true)
    }

    /// Ends a statement whose other rows nobody will read, because the server reports warnings only
    /// at the end. `sql_select_limit` has already ended it, unless it has a LIMIT of its own.
    async fn finish_early(&mut self) -> Result<(), SessionError> {
        let skipped = timeout(self.at_most(SKIP_TIMEOUT), self.lease.skip_rows(SKIP_BYTES)).await;
        if self.lease.may_be_running() {
            let _ = timeout(self.at_most(KILL_TIMEOUT), Box::pin(self.kill_statement())).await;
        } else if let Ok(Ok(())) = skipped {
            return self.finish(self.lease.has_warnings()).await;
        }
        // A statement that ends in an error does not say whether it has warnings. If they cannot be
        // read, the rows still stand, with a note.
        match self.finish(true).await {
            Err(cut @ SessionError::Refused(_)) => Err(cut),
            _ => Ok(()),
        }
    }

    /// Stops the statement, and keeps the session with its warnings.
    async fn kill_statement(&mut self) -> anyhow::Result<()> {
        self.lease.has_pending_kill = true;
        self.pool.connector.kill("QUERY", &self.lease.server).await?.close().await;
        self.lease.has_pending_kill = false;
        Ok(self.lease.skip_rows(usize::MAX).await?)
    }

    /// A wait that leaves time to send the rows that were read.
    fn at_most(&self, wait: Duration) -> Duration {
        wait.min(self.deadline.remaining() / 2)
    }

    /// Reads the statement's warnings, if it may have any, and resets the session.
    async fn finish(&mut self, may_have_warnings: bool) -> Result<(), SessionError> {
        if may_have_warnings {
            self.notes.extend(warnings::check(&mut self.lease, &self.params).await?);
        }
        self.has_unchecked_null = false;
        self.lease.drain(0).await;
        Ok(())
    }
}

/// One row more than the caller receives is read, to learn whether any are left.
pub fn row_limit(job: Job<'_>) -> u64 {
    job.max_rows.saturating_add(1)
}
