//! MySQL and MariaDB as a source. dq logs in as the role's account, runs each statement in a
//! read-only transaction, and then resets the session.
//!
//! The client is dq's own. sqlx cannot reset a session, so a lock or variable from a view or stored
//! function would reach the next caller. It also takes in a row of up to 1 GiB, and always lets one
//! text hold several statements.

mod address;
mod auth_plugin;
mod check;
mod connection;
mod connector;
mod definitions;
mod error;
mod field;
mod grants;
mod guard;
mod handshake;
mod hints;
mod masks;
mod params;
mod plan;
mod relations;
mod rows;
mod sample;
mod server;
mod statement;
mod version;
mod views;
mod warnings;
mod weaknesses;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, TableName};

use self::address::Address;
use self::connection::Transaction;
use self::connector::Connector;
use self::guard::Functions;
use self::masks::MaskState;
use super::Finding;
use super::catalog::{Definition, Relations, Scope};
use super::engine::{Engine, EngineType};
use super::masks::Inspection;
use super::settings::{Setting, SettingError, Settings};
use super::shared::cache::Cache;
use super::shared::plan::Plan;
use super::shared::pool::{self, Pool, Session};
use crate::query::{Deadline, Job, RowSource, Statement};
use crate::sql::{self, ReadQuery, Refusal};

pub static TYPE: EngineType = EngineType {
    schemes: &["mysql", "mariadb"],
    url_start: "mysql://",
    telemetry_name: "mysql",
    hints: &hints::Hints,
    literal: sample::literal,
    unsupported,
    open: |settings| Ok(Box::new(MySql::new(settings)?)),
    masks: Some(&masks::Masks),
    worker: None,
};

const STORED_FUNCTIONS: &str = "SELECT routine_name FROM information_schema.routines
    WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'";
const FUNCTIONS_MAX_AGE: Duration = Duration::from_secs(5);

type Lease = pool::Lease<Connector>;

struct MySql {
    pool: Arc<Pool<Connector>>,
    allow_functions: Vec<TableName>,
    functions: Cache<Functions>,
    masks: MaskState,
}

fn unsupported(setting: Setting) -> Option<&'static str> {
    use Setting::*;
    match setting {
        Url | Login | AllowFunctions | Masks | HiddenColumns | RevealLogin => None,
        MaxCost => Some("MySQL does not price a query: set `max_join_size` on the server"),
        RowSecurity => Some("MySQL has no row security: give the role a view"),
        Tables => Some("on MySQL, use the database's own grants"),
    }
}

fn cannot_begin(cause: error::SessionError) -> Error {
    cause.in_own_statement("dq cannot start a transaction in the database")
}

#[async_trait]
impl Engine for MySql {
    async fn vet(&self, sql: &str, deadline: Deadline) -> Result<ReadQuery, Refusal> {
        let database = self.database().map(String::from);
        let parse = move |sql: &str| guard::parse(sql, database.as_deref());
        let parsed = sql::parse_on_thread(sql, parse).await?;
        if !parsed.may_call_functions() {
            return parsed.check_calls(sql, &Functions::default());
        }
        match self.functions(deadline).await {
            Ok(functions) => parsed.check_calls(sql, &functions),
            Err(error) => Err(parsed.refuse(error)),
        }
    }

    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error> {
        Ok(Box::new(self.start(job, |_| "", statement).await?))
    }

    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error> {
        let job = Job { max_rows: u64::MAX, ..job };
        plan::read(self.start(job, plan::prefix, statement).await?).await
    }

    /// EXPLAIN would not do, because it needs the SHOW VIEW privilege for a query of a view.
    async fn compile(&self, job: Job<'_>, sql: &str) -> Result<(), Error> {
        let redirected = self.redirected(sql).await?;
        let mut lease = self.begin(job).await?;
        let compiled = statement::compile(&mut lease, redirected.as_deref().unwrap_or(sql)).await;
        lease.drain(0).await;
        compiled.map_err(|cause| error::for_caller(cause, sql, job.deadline))
    }

    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error> {
        // This reads no row, so it need not wait for the role's masks to be in force.
        let transaction =
            Transaction { row_memory: Some(job.row_memory), ..Transaction::own(job.deadline) };
        let mut lease = self.lease(&transaction).await.map_err(cannot_begin)?;
        let masked = &self.masks.in_force().tables;
        let tables = relations::read(&mut lease, self.database(), scope, masked).await;
        lease.drain(0).await;
        let tables = tables.map_err(|cause| error::for_caller(cause, "", job.deadline))?;
        Ok(Relations::collect(tables)?.sorted_by_name())
    }

    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error> {
        let read = async {
            let mut lease = self.lease(&Transaction::own(deadline)).await?;
            let (in_force, mut found) = (self.masks.in_force(), Vec::new());
            for name in names {
                found.push(match in_force.definition(name, self.database()) {
                    None => definitions::read(&mut lease, self.database(), name).await?,
                    masked => masked,
                });
            }
            lease.drain(0).await;
            Ok::<_, error::SessionError>(found)
        };
        read.await.map_err(|cause| cause.in_own_statement("dq cannot read the database's catalog"))
    }

    async fn table_names(&self, job: Job<'_>) -> Result<Option<Vec<String>>, Error> {
        let mut lease = self.begin(Job { max_rows: u64::MAX, ..job }).await?;
        let names = relations::names(&mut lease).await;
        lease.drain(0).await;
        names.map(Some).map_err(|cause| error::for_caller(cause, "", job.deadline))
    }

    fn sample(&self, table: &Table) -> Sample {
        sample::of(table)
    }

    async fn check(&self) -> Vec<Finding> {
        check::findings(&self.pool.connector, &self.allow_functions).await
    }

    async fn inspect_masks(&self, deadline: Deadline) -> Result<Inspection, Error> {
        self.find_ways(deadline).await
    }
}

impl MySql {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::with(settings, !settings.column_rules.is_empty())
    }

    /// For an account that may have no privilege in the URL's database.
    fn outside_database(settings: &Settings) -> Result<Self, SettingError> {
        Self::with(settings, true)
    }

    fn with(settings: &Settings, uses_masks: bool) -> Result<Self, SettingError> {
        let address = Address::parse(settings.url.as_str(), &settings.folder);
        let address = address.map_err(|cause| Setting::Url.error(cause))?;
        Ok(Self {
            pool: Pool::new(Connector::new(address, settings, uses_masks), settings.pool_size),
            allow_functions: settings.allow_functions.clone(),
            functions: Cache::default(),
            masks: MaskState::new(settings.column_rules.clone()),
        })
    }

    fn database(&self) -> Option<&str> {
        self.pool.connector.address.database.as_deref()
    }

    /// Borrows a connection and starts a read-only transaction on it. The server stops its
    /// statements at the deadline.
    async fn begin(&self, job: Job<'_>) -> Result<Lease, Error> {
        let transaction = Transaction {
            deadline: job.deadline,
            row_memory: Some(job.row_memory),
            row_limit: rows::row_limit(job),
        };
        let begun = match self.masks.rules.is_empty() {
            true => self.lease(&transaction).await,
            false => Box::pin(self.begin_masked(&transaction)).await,
        };
        begun.map_err(cannot_begin)
    }

    async fn lease(&self, transaction: &Transaction<'_>) -> Result<Lease, error::SessionError> {
        let mut lease = self.pool.begin(transaction, transaction.deadline).await?;
        self.choose_database(&mut lease).await?;
        Ok(lease)
    }

    async fn functions(&self, deadline: Deadline) -> Result<Arc<Functions>, Error> {
        if let Some(functions) = self.functions.get(FUNCTIONS_MAX_AGE) {
            return Ok(functions);
        }
        self.pool.ensure_room(deadline).await?;
        let read = self.functions.refresh_by(deadline, |deadline| async move {
            let mut lease = self.lease(&Transaction::own(deadline)).await?;
            let stored = lease.fetch::<1>(STORED_FUNCTIONS).await?;
            lease.drain(0).await;
            Ok::<_, error::SessionError>(Functions {
                database: self.database().map(String::from),
                allowed: self.allow_functions.clone(),
                stored: stored.into_iter().flatten().collect(),
            })
        });
        read.await
    }
}
