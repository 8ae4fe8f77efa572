//! MySQL and MariaDB as a source. dq logs in as the role's account, runs each statement in a
//! read-only transaction, and then resets the session.
//!
//! The client is dq's own. sqlx cannot reset a session, so a lock or variable from a view or stored
//! function would reach the next caller. It also takes in a row of up to 1 GiB, and always lets one
//! text hold several statements.

mod address;
mod check;
mod connection;
mod connector;
mod failure;
mod field;
mod grants;
mod login;
mod password;
mod plan;
mod rows;
mod server;
mod statement;
mod tables;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dq_api::schema::Table;
use dq_api::{Error, TableName};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use self::address::Address;
use self::connector::Connector;
pub use self::rows::Rows;
use super::net::{silent, unavailable};
use super::pool::{self, Pool, Session};
use super::{Finding, Job, Statement};
use crate::config::{Role, Source};
use crate::guard::mysql::Functions;
use crate::guard::{self, ReadQuery, Refusal};

const STORED_FUNCTIONS: &str = "SELECT routine_name FROM information_schema.routines
    WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'";
const FUNCTIONS_MAX_AGE: Duration = Duration::from_secs(5);
const FUNCTIONS_TIMEOUT: Duration = Duration::from_secs(10);

type Lease = pool::Lease<Connector>;

pub struct Engine {
    pool: Arc<Pool<Connector>>,
    vouched: Vec<TableName>,
    /// With the time at which they were read.
    functions: Mutex<Option<(Instant, Arc<Functions>)>>,
}

impl Engine {
    pub fn new(url: &str, source: &Source, role: &Role, folder: &Path) -> anyhow::Result<Self> {
        let connector = Connector::new(Address::parse(url, folder)?, role);
        Ok(Self {
            pool: Pool::new(connector, role.limits.pool_size),
            vouched: source.allow_functions.iter().map(|name| name.as_str().into()).collect(),
            functions: Mutex::default(),
        })
    }

    pub async fn vet(&self, sql: &str) -> Result<ReadQuery, Refusal> {
        let database = self.address().database.clone();
        let read = move |sql: &str| guard::mysql::read(sql, database.as_deref());
        let reading = guard::in_turn(sql, read).await?;
        if !reading.may_call_functions() {
            return reading.judge(&Functions::default());
        }
        let give_up = Instant::now() + FUNCTIONS_TIMEOUT;
        match timeout_at(give_up, Box::pin(self.functions(give_up))).await {
            Ok(Ok(functions)) => reading.judge(&functions),
            Ok(Err(error)) => Err(reading.refuse(error)),
            Err(_) => Err(reading.refuse(silent())),
        }
    }

    pub async fn run(&self, job: &Job, statement: Statement<'_>) -> Result<Rows, Error> {
        let mut lease = self.begin(pool::last_call(job), job.deadline).await?;
        statement::start(&mut lease, job, "", statement).await?;
        Rows::begin(lease, job).await
    }

    pub async fn explain(&self, job: &Job, statement: Statement<'_>) -> Result<Vec<String>, Error> {
        let mut lease = self.begin(pool::last_call(job), job.deadline).await?;
        let verb = plan::verb(lease.server.is_mariadb);
        statement::start(&mut lease, job, verb, statement).await?;
        plan::read(Rows::begin(lease, job).await?).await
    }

    pub async fn tables(&self, job: &Job) -> Result<Vec<Table>, Error> {
        let mut lease = self.begin(pool::last_call(job), job.deadline).await?;
        let tables = tables::read(&mut lease, self.address().database.as_deref()).await;
        lease.drain(0).await;
        tables.map_err(|failure| failure.for_caller("", || job.timed_out()))
    }

    pub async fn check(&self) -> Vec<Finding> {
        check::findings(&self.pool.connector).await
    }

    fn address(&self) -> &Address {
        &self.pool.connector.address
    }

    /// A connection in a read-only transaction, whose statements the server stops at `deadline`.
    async fn begin(&self, give_up: Instant, deadline: Instant) -> Result<Lease, Error> {
        // Nothing of the caller's has been sent, so a dead connection can be replaced unnoticed.
        for patience in [pool::FIRST_ANSWER, self.address().connect_timeout] {
            let mut lease = self.pool.lease(give_up).await?;
            let begin =
                server::begin(&mut lease, deadline.saturating_duration_since(Instant::now()));
            let cause = match timeout_at(give_up.min(Instant::now() + patience), begin).await {
                Ok(Ok(())) => return Ok(lease),
                Ok(Err(failure)) => failure.to_string(),
                Err(silence) => silence.to_string(),
            };
            tracing::warn!(cause, "cannot start a transaction on a source");
            self.pool.forget_idle();
            if Instant::now() >= give_up {
                break;
            }
        }
        Err(unavailable("dq cannot start a transaction in the database"))
    }

    async fn functions(&self, give_up: Instant) -> Result<Arc<Functions>, Error> {
        let mut latest = self.functions.lock().await;
        if let Some((read, functions)) = &*latest
            && read.elapsed() < FUNCTIONS_MAX_AGE
        {
            return Ok(functions.clone());
        }
        let mut lease = self.begin(give_up, give_up).await?;
        let stored = lease.fetch::<1>(STORED_FUNCTIONS).await.map_err(|cause| {
            tracing::warn!(%cause, "cannot read a source's list of functions");
            unavailable("dq cannot read the database's list of functions")
        })?;
        lease.drain(0).await;
        let functions = Arc::new(Functions {
            database: self.address().database.clone(),
            vouched: self.vouched.clone(),
            stored: stored.into_iter().flatten().collect(),
        });
        *latest = Some((Instant::now(), functions.clone()));
        Ok(functions)
    }
}
