//! What each kind of database must provide: an [`EngineType`], and an [`Engine`] for each role.

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, TableName};

use super::Finding;
use super::catalog::{Definition, Relations, Scope};
use super::masks::{Inspection, MaskSupport};
use super::settings::{Setting, SettingError, Settings};
use super::shared::plan::Plan;
use super::shared::worker::Worker;
use super::values::Literal;
use crate::hints::DialectHints;
use crate::query::{Deadline, Job, RowSource, Statement};
use crate::sql::{ReadQuery, Refusal};

/// The facts about a kind of database that do not depend on a source or a role.
pub struct EngineType {
    /// The URL schemes that select it, without the colon.
    pub schemes: &'static [&'static str],
    /// How its URLs start, for the message about an unknown scheme.
    pub url_start: &'static str,
    /// Its `db.system.name` in OpenTelemetry's conventions.
    pub telemetry_name: &'static str,
    pub hints: &'static dyn DialectHints,
    pub literal: Literal,
    /// Why the engine cannot honour a setting, and what to do instead. A configuration that uses
    /// such a setting is refused, because ignoring it could show what the operator meant to hide.
    pub unsupported: fn(Setting) -> Option<&'static str>,
    /// Checks a role's settings and builds its engine. It connects to nothing.
    pub open: fn(&Settings) -> Result<Box<dyn Engine>, SettingError>,
    /// `None` for an engine that has no masks.
    pub masks: Option<&'static dyn MaskSupport>,
    pub worker: Option<Worker>,
}

/// One role's access to one source.
///
/// Every future here, and the [`RowSource`], may be dropped at any point. The engine must then stop
/// the query in the database: that is how a deadline and a caller's disconnect take effect.
///
/// The errors are for the caller. What only the operator should read goes to `tracing`. The
/// database's error text never goes there, because it can quote rows.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Decides whether `sql` is one read and nothing else. The guard may ask the database for facts
    /// with fixed statements, but the database must not receive any part of `sql`.
    async fn vet(&self, sql: &str, deadline: Deadline) -> Result<ReadQuery, Refusal>;

    /// Starts the statement, in such a way that the database itself would refuse a write.
    ///
    /// A list parameter is bound as an array, or written out with [`crate::sql::expand_lists`]. One
    /// that stands where a single value belongs is an error.
    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error>;

    /// The statement's plan. The statement is not run.
    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error>;

    /// Fails unless the role could run `sql`, which the guard has accepted. It is not run.
    async fn compile(&self, job: Job<'_>, sql: &str) -> Result<(), Error> {
        self.explain(job, Statement { sql, params: &[] }).await.map(drop)
    }

    /// What the role may read within `scope`. Only the catalog calls this.
    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error>;

    /// The names, without their schemas, of the relations that the role may read. It may return a few
    /// more. `None` if the engine has no quicker way to them than [`Self::relations`].
    async fn table_names(&self, _job: Job<'_>) -> Result<Option<Vec<String>>, Error> {
        Ok(None)
    }

    /// A quick query for some rows of one of those relations. `values/sample.rs` has the parts.
    fn sample(&self, table: &Table) -> Sample;

    /// The table or view that each name would mean in a query, if there is one. The query is not in
    /// the log yet, so the names go to the database only as values. Only the catalog calls this.
    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error>;

    /// Logs in as the role, and reports what the operator should fix. It ends in bounded time.
    async fn check(&self) -> Vec<Finding>;

    /// Finds the columns that the role's `column_rules` name, and each way in which the role can
    /// still reach their values. It runs every few seconds, so it must stay cheap.
    async fn inspect_masks(&self, _deadline: Deadline) -> Result<Inspection, Error> {
        Err(ErrorCode::Forbidden.because("this kind of database has no masks"))
    }
}
