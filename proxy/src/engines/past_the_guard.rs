//! Hands SQL straight to an engine, so that tests can show that the database holds alone.

use std::path::Path;

use anyhow::Context;
use dq_api::query::Cell;
use dq_api::{Error, QueryId};
use tokio::time::Instant;

pub use super::sqlite::use_program as use_sqlite_worker;
use super::{Engine, Job, Requester, Statement};
use crate::config::{Config, Limits};

pub struct Unguarded {
    engine: Engine,
    limits: Limits,
}

impl Unguarded {
    pub fn open(config_file: &Path, source: &str, role: &str) -> anyhow::Result<Self> {
        let config = Config::load(config_file)?;
        let (source, role) = config.role(&source.into(), &role.into()).context("no such role")?;
        Ok(Self { engine: Engine::new(source, role, &config.folder)?, limits: role.limits })
    }

    /// What the guard would say of `sql`.
    pub async fn vet(&self, sql: &str) -> Result<(), Error> {
        self.engine.vet(sql).await.map(drop).map_err(|refusal| refusal.error)
    }

    pub async fn run(&self, sql: &str) -> Result<Vec<Vec<Cell>>, Error> {
        let job = Job {
            query_id: QueryId::generate(),
            requester: Requester {
                issuer: "test".into(),
                subject: "test".into(),
                verified_email: None,
                groups: Vec::new(),
            },
            timeout: self.limits.timeout,
            deadline: Instant::now() + self.limits.timeout,
        };
        let mut rows = self.engine.start(&job, Statement { sql, params: &[] }).await?;
        let mut all = Vec::new();
        while let Some(row) = rows.next().await? {
            all.push(row.cells().map(|cell| cell.map(String::from)).collect());
        }
        Ok(all)
    }
}
