//! SQLite sources. Each request runs in a process of its own, because SQLite's memory limit holds
//! for a whole process and some of its functions ignore an interrupt. Killing it cancels the query.

mod process;
mod protocol;
mod rows;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use dq_api::schema::Table;
use dq_api::{Error, ErrorCode};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use self::process::Process;
#[cfg(feature = "past-the-guard")]
pub use self::process::use_program;
use self::protocol::{Access, Query, Reply, Request, Task};
pub use self::rows::Rows;
pub use self::worker::run as run_worker;
use super::{Finding, Job, Statement};
use crate::config::{Role, Source};
use crate::guard::{self, ReadQuery, Refusal};

const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(5);
const CHECK_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Engine {
    file: PathBuf,
    access: Access,
    turns: Arc<Semaphore>,
}

impl Engine {
    pub fn new(file: &Path, source: &Source, role: &Role) -> anyhow::Result<Self> {
        ensure!(source.allow_functions.is_empty(), "allow_functions: SQLite stores no functions");
        Ok(Self {
            file: file.to_owned(),
            access: Access {
                tables: role.tables.clone(),
                hidden_columns: role.hidden_columns.clone(),
            },
            turns: Arc::new(Semaphore::new(role.limits.pool_size)),
        })
    }

    pub async fn vet(&self, sql: &str) -> Result<ReadQuery, Refusal> {
        guard::in_turn(sql, guard::sqlite::vet).await
    }

    pub async fn run(&self, job: &Job, statement: Statement<'_>) -> Result<Rows, Error> {
        Rows::open(self.start_for(job, Task::Run(statement.into())).await?).await
    }

    pub async fn explain(&self, job: &Job, statement: Statement<'_>) -> Result<Vec<String>, Error> {
        match self.start_for(job, Task::Explain(statement.into())).await?.reply().await? {
            Reply::Plan(lines) => Ok(lines),
            _ => Err(process::broken()),
        }
    }

    pub async fn tables(&self, job: &Job) -> Result<Vec<Table>, Error> {
        match self.start_for(job, Task::Describe).await?.reply().await? {
            Reply::Tables(tables) => Ok(tables),
            _ => Err(process::broken()),
        }
    }

    pub async fn check(&self) -> Vec<Finding> {
        let late = ErrorCode::Timeout.because("the file could not be read in time");
        let process = self.start(Task::Check, Instant::now() + CHECK_TIMEOUT, late);
        let remedy = "see that `dq-proxy` can start itself, and that the file's disk answers";
        match async { process.await?.reply().await }.await {
            Ok(Reply::Findings(findings)) => findings,
            Ok(_) => vec![Finding::fault(process::broken().message, remedy)],
            Err(error) => vec![Finding::fault(error.message, remedy)],
        }
    }

    async fn start_for(&self, job: &Job, task: Task) -> Result<Process, Error> {
        self.start(task, job.deadline, job.timed_out()).await
    }

    async fn start(&self, task: Task, deadline: Instant, late: Error) -> Result<Process, Error> {
        // Half of the time at most, so that the answer is `busy` and does not blame the query.
        let patience = deadline.saturating_duration_since(Instant::now()) / 2;
        let give_up = Instant::now() + patience.min(LONGEST_WAIT_FOR_A_TURN);
        let Ok(Ok(turn)) = timeout_at(give_up, self.turns.clone().acquire_owned()).await else {
            let busy = ErrorCode::Busy.because("this role is running as many queries as it may");
            return Err(busy.with_hint("try again in a few seconds"));
        };
        let request = Request { file: self.file.clone().into(), access: self.access.clone(), task };
        Process::start(&request, turn, deadline, late).await
    }
}

impl From<Statement<'_>> for Query {
    fn from(statement: Statement<'_>) -> Self {
        Self { sql: statement.sql.to_owned(), params: statement.params.to_vec() }
    }
}
