//! PostgreSQL as a source. dq logs in as the role, and runs each statement in a read-only
//! transaction that it always rolls back.
//!
//! The client is dq's own, on `postgres-protocol`: the drivers ask for binary values and take in a
//! message of any size, so with them one caller could exhaust the proxy's memory.

mod address;
mod catalog;
mod check;
mod connection;
mod connector;
mod failure;
mod login;
mod mark;
mod plan;
mod pool;
mod request;
mod rows;
mod tables;
mod transport;
mod wire;

use std::path::Path;
use std::sync::Arc;

use dq_api::schema::Table;
use dq_api::{Error, ErrorCode};

use self::address::Address;
use self::catalog::Catalog;
use self::connection::Field;
use self::connector::Connector;
use self::failure::Failure;
use self::plan::CompactPlan;
use self::pool::{Lease, Pool};
use self::request::{MAX_PARAMETERS, Purpose, Request};
pub use self::rows::Rows;
use super::pool::last_call;
use super::{Finding, Job, Row, Statement};
use crate::config::{Role, Source};
use crate::guard::postgres::Functions;
use crate::guard::{self, ReadQuery, Refusal};

pub struct Engine {
    pool: Arc<Pool>,
    catalog: Box<Catalog>,
    row_security: bool,
    max_cost: Option<f64>,
}

impl Engine {
    pub fn new(url: &str, source: &Source, role: &Role, folder: &Path) -> anyhow::Result<Self> {
        let connector = Connector::new(Address::parse(url, folder)?, role);
        Ok(Self {
            pool: Pool::new(connector, role.limits.pool_size),
            catalog: Catalog::new(&source.allow_functions).into(),
            row_security: source.row_security,
            max_cost: role.limits.max_cost,
        })
    }

    pub async fn vet(&self, sql: &str) -> Result<ReadQuery, Refusal> {
        let reading = guard::postgres::read(sql).await?;
        if !reading.may_call_functions() {
            return reading.judge(sql, &Functions::default());
        }
        match self.catalog.functions(&self.pool, &reading).await {
            Ok(functions) => reading.judge(sql, &functions),
            Err(error) => Err(reading.refuse(error)),
        }
    }

    pub async fn run(&self, job: &Job, statement: Statement<'_>) -> Result<Rows, Error> {
        if let Some(max_cost) = self.max_cost {
            let mut json = String::new();
            let keep = |row: &Row| json.extend(row.cells().flatten());
            self.for_each_row(job, Purpose::Price, statement, keep).await?;
            plan::check_cost(&json, max_cost)?;
        }
        let (lease, fields) = self.start(job, Purpose::Run, statement).await?;
        Rows::begin(lease, self.catalog.columns(&self.pool, fields).await, job).await
    }

    pub async fn explain(&self, job: &Job, statement: Statement<'_>) -> Result<Vec<String>, Error> {
        let mut plan = CompactPlan::default();
        let keep = |row: &Row| row.cells().flatten().for_each(|line| plan.push(line));
        self.for_each_row(job, Purpose::Explain, statement, keep).await?;
        Ok(plan.into_lines())
    }

    pub async fn tables(&self, job: &Job) -> Result<Vec<Table>, Error> {
        tables::read(self, job).await
    }

    pub async fn check(&self) -> Vec<Finding> {
        check::findings(&self.pool.connector, self.row_security).await
    }

    async fn for_each_row(
        &self,
        job: &Job,
        purpose: Purpose,
        statement: Statement<'_>,
        mut take: impl FnMut(&Row),
    ) -> Result<(), Error> {
        let (lease, _) = self.start(job, purpose, statement).await?;
        let mut rows = Rows::begin(lease, Vec::new(), job).await?;
        while let Some(row) = rows.next().await? {
            take(row);
        }
        Ok(())
    }

    async fn start(
        &self,
        job: &Job,
        purpose: Purpose,
        Statement { sql, params }: Statement<'_>,
    ) -> Result<(Lease, Vec<Field>), Error> {
        if params.len() > MAX_PARAMETERS {
            let error =
                ErrorCode::TooLarge.because(format!("the limit is {MAX_PARAMETERS} parameters"));
            return Err(error.with_hint("pass a list as one array: `= ANY($1)`"));
        }
        let mark = mark::mark(job, self.row_security);
        let give_up = last_call(job);
        self.catalog.prepare_types(&self.pool, give_up).await?;
        let request = Request { purpose, mark: &mark, sql, params, deadline: job.deadline };
        let failed = |failure: Failure| failure.for_caller(job);
        let mut lease = self.pool.send(request, give_up).await.map_err(failed)?;
        let fields = lease.fields(params.len()).await.map_err(failed)?;
        Ok((lease, fields))
    }
}
