//! SQLite sources. Each request runs in a worker process of its own, because SQLite's memory limit
//! applies to a whole process and some of its functions ignore an interrupt. The proxy cancels a
//! query by killing its worker.

mod guard;
mod hints;
mod masks;
mod process;
mod protocol;
mod rows;
mod sample;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, TableName};
use tokio::sync::{OnceCell, Semaphore};

use self::masks::{KeyFile, MaskKey};
use self::process::WorkerProcess;
use self::protocol::{OwnedStatement, RoleAccess, Task, WorkerReply, WorkerRequest};
use self::rows::Rows;
use super::Finding;
use super::catalog::{Definition, Relations, Scope};
use super::engine::{Engine, EngineType};
use super::masks::Inspection;
use super::settings::{Setting, SettingError, Settings};
use super::shared::plan::Plan;
use super::shared::worker::Worker;
use crate::query::{Deadline, Job, MemoryShare, RowSource, Statement};
use crate::sql::{self, ReadQuery, Refusal};

pub static TYPE: EngineType = EngineType {
    schemes: &["sqlite"],
    url_start: "sqlite:",
    telemetry_name: "sqlite",
    hints: &hints::Hints,
    literal: sample::literal,
    unsupported,
    open: |settings| Ok(Box::new(Sqlite::new(settings)?)),
    masks: Some(&masks::Masks),
    worker: Some(WORKER),
};

const WORKER: Worker = Worker { argument: "sqlite-worker", main: worker::run };
const SLOT_TIMEOUT: Duration = Duration::from_secs(5);
const CHECK_TIMEOUT: Duration = Duration::from_secs(15);

struct Sqlite {
    file: PathBuf,
    access: RoleAccess,
    key_file: KeyFile,
    key: OnceCell<MaskKey>,
    /// Limits the number of workers to the role's `pool_size`.
    slots: Arc<Semaphore>,
}

fn unsupported(setting: Setting) -> Option<&'static str> {
    use Setting::*;
    match setting {
        Url | Tables | HiddenColumns | Masks => None,
        Login | RevealLogin => Some("SQLite has no users or passwords"),
        MaxCost => Some("SQLite does not price a query"),
        RowSecurity => Some("SQLite has no row security: list a view in the role's `tables`"),
        AllowFunctions => Some("SQLite stores no functions"),
    }
}

#[async_trait]
impl Engine for Sqlite {
    async fn vet(&self, sql: &str, _deadline: Deadline) -> Result<ReadQuery, Refusal> {
        sql::parse_on_thread(sql, guard::vet).await
    }

    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error> {
        let process = self.start_for(job, Task::Run(statement.into())).await?;
        Ok(Box::new(Rows::open(process, job.max_rows).await?))
    }

    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error> {
        match self.start_for(job, Task::Explain(statement.into())).await?.reply().await? {
            WorkerReply::Plan(plan) => Ok(plan),
            _ => Err(process::worker_failed()),
        }
    }

    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error> {
        let names = match scope {
            Scope::All => None,
            Scope::Named(names) => Some(names.to_vec()),
        };
        let mut process = self.start_for(job, Task::Describe { names }).await?;
        let mut relations = Relations::default();
        loop {
            match process.reply().await? {
                WorkerReply::Table(table) => relations.push(*table)?,
                WorkerReply::Done => return Ok(relations),
                _ => return Err(process::worker_failed()),
            }
        }
    }

    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error> {
        match self.start(Task::Define(names.into()), deadline, None).await?.reply().await? {
            WorkerReply::Definitions(definitions) => Ok(definitions),
            _ => Err(process::worker_failed()),
        }
    }

    async fn table_names(&self, job: Job<'_>) -> Result<Option<Vec<String>>, Error> {
        let (mut process, mut all) = (self.start_for(job, Task::ListNames).await?, Vec::new());
        loop {
            match process.reply().await? {
                WorkerReply::Names(names) => all.extend(names),
                WorkerReply::Done => return Ok(Some(all)),
                _ => return Err(process::worker_failed()),
            }
        }
    }

    fn sample(&self, table: &Table) -> Sample {
        sample::of(table, &self.access)
    }

    async fn check(&self) -> Vec<Finding> {
        let process = self.start(Task::Check, Deadline::after(CHECK_TIMEOUT), None);
        let problem = match async { process.await?.reply().await }.await {
            Ok(WorkerReply::Findings(mut findings)) => {
                findings.extend(self.has_masks().then(|| self.key_file.finding()).flatten());
                return findings;
            }
            Ok(_) => process::worker_failed().message,
            Err(error) if error.code == ErrorCode::Timeout => {
                "the file could not be read in time".into()
            }
            Err(error) => error.message,
        };
        let remedy = "see that `dq-proxy` can start itself, and that the file's disk answers";
        vec![Finding::fault(problem, remedy)]
    }

    /// Hidden columns need no inspection here, because each worker refuses to run without them.
    async fn inspect_masks(&self, deadline: Deadline) -> Result<Inspection, Error> {
        if !self.has_masks() {
            return Ok(Inspection::default());
        }
        match self.start(Task::InspectMasks, deadline, None).await?.reply().await? {
            WorkerReply::Inspection(inspection) => Ok(inspection),
            _ => Err(process::worker_failed()),
        }
    }
}

impl Sqlite {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let Settings { url, folder, tables, hidden_columns, column_rules, .. } = settings;
        let file = folder.join(url.file().map_err(|cause| Setting::Url.error(cause))?);
        if tables.is_empty() {
            return Err(Setting::Tables.error("list what the role may read, or [\"*\"]"));
        }
        let masks = column_rules.iter().filter(|rule| rule.domain.is_some()).cloned().collect();
        Ok(Self {
            file,
            access: RoleAccess {
                tables: tables.clone(),
                hidden_columns: hidden_columns.clone(),
                masks,
            },
            key_file: KeyFile::of(settings),
            key: OnceCell::new(),
            slots: Arc::new(Semaphore::new(settings.pool_size)),
        })
    }

    fn has_masks(&self) -> bool {
        !self.access.masks.is_empty()
    }

    async fn start_for(&self, job: Job<'_>, task: Task) -> Result<WorkerProcess, Error> {
        self.start(task, job.deadline, Some(job.row_memory)).await
    }

    async fn start(
        &self,
        task: Task,
        deadline: Deadline,
        row_memory: Option<&MemoryShare>,
    ) -> Result<WorkerProcess, Error> {
        // The wait takes half of the time at most, so that the error is `busy` and not a timeout
        // that blames the query.
        let max_wait = SLOT_TIMEOUT.min(deadline.remaining() / 2);
        let slot = tokio::time::timeout(max_wait, self.slots.clone().acquire_owned());
        let Ok(Ok(slot)) = slot.await else {
            let busy = ErrorCode::Busy.because("this role is running as many queries as it may");
            return Err(busy.with_hint("try again in a few seconds"));
        };
        let key = match task {
            Task::Run(_) | Task::Explain(_) | Task::Reveal(_) if self.has_masks() => {
                Some(self.key.get_or_try_init(async || self.key_file.load()).await?.clone())
            }
            _ => None,
        };
        let (file, access) = (self.file.clone().into(), self.access.clone());
        let request = WorkerRequest { file, access, key, task };
        WorkerProcess::start(&request, slot, deadline, row_memory).await
    }
}

impl From<Statement<'_>> for OwnedStatement {
    fn from(statement: Statement<'_>) -> Self {
        Self { sql: statement.sql.to_owned(), params: statement.params.to_vec() }
    }
}
