//! Hands SQL straight to an engine, so that tests can show that the database holds alone. Only the
//! tests turn on the feature that compiles this file.

use std::path::Path;

use anyhow::Context;
use dq_api::audit::TableRead;
use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::Cell;
use dq_api::{Error, QueryId, TableName};

use super::registry::RoleEngine;
pub use super::shared::worker::use_program as use_worker_program;
use crate::config::{Config, Limits};
use crate::query::{Deadline, Job, MemoryPool, Requester, Row, Statement};

pub struct Unguarded {
    role: RoleEngine,
    limits: Limits,
}

impl Unguarded {
    pub fn open(config_file: &Path, source: &str, role: &str) -> anyhow::Result<Self> {
        let config = Config::load(config_file)?;
        let mut roles = config.roles();
        let named = roles.find(|it| it.source_name.as_str() == source && it.name.as_str() == role);
        let named = named.context("no such role")?;
        Ok(Self { role: RoleEngine::open(&config, named)?, limits: named.role.limits })
    }

    /// What the guard would say of `sql`.
    pub async fn vet(&self, sql: &str) -> Result<(), Error> {
        let verdict = self.role.vet(sql, Deadline::after(self.limits.timeout)).await;
        verdict.map(drop).map_err(|refusal| refusal.error)
    }

    pub async fn run(&self, sql: &str) -> Result<Vec<Vec<Cell>>, Error> {
        self.as_job(async |job| {
            let mut rows = self.role.engine.run(job, Statement { sql, params: &[] }).await?;
            let (mut all, mut row) = (Vec::new(), Row::default());
            while rows.read(&mut row).await? {
                all.push(row.cells().map(|cell| cell.map(String::from)).collect());
                row.clear();
            }
            Ok(all)
        })
        .await
    }

    /// Each table or view that the role may read, with the columns that it reaches there.
    pub async fn reachable(&self) -> Result<Vec<(TableName, Vec<TableRead>)>, Error> {
        let RoleEngine { catalog, engine, .. } = &self.role;
        let reaches = self.as_job(async |job| catalog.reachable(&**engine, job).await).await?;
        Ok(reaches.into_iter().map(|reach| (reach.relation, reach.reads.tables)).collect())
    }

    async fn as_job<T>(&self, work: impl AsyncFnOnce(Job<'_>) -> T) -> T {
        let requester = &Requester::operator();
        let job = Job {
            query_id: QueryId::generate(),
            row_memory: &MemoryPool::with_shares_of(MAX_ROW_BYTES).share_of(&requester.actor),
            requester,
            deadline: Deadline::after(self.limits.timeout),
            max_rows: u64::MAX,
        };
        work(job).await
    }
}
