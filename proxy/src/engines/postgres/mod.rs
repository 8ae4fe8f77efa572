//! PostgreSQL as a source. dq logs in as the role, and runs each statement in a read-only
//! transaction that it always rolls back.
//!
//! The client is dq's own, built on `postgres-protocol`. The usual drivers ask for binary values and
//! accept a message of any size, so with them one caller could exhaust the proxy's memory.

mod address;
mod check;
mod connection;
mod connector;
mod decode;
mod definitions;
mod direct;
mod error;
mod functions;
mod guard;
mod hints;
mod login;
mod masks;
mod params;
mod plan;
mod query_comment;
mod relations;
mod request;
mod rows;
mod sample;
mod transport;
mod types;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, TableName};

use self::connector::Connector;
use self::decode::Field;
use self::functions::FunctionCache;
use self::masks::MaskState;
use self::plan::CompactPlan;
use self::request::{MAX_PARAMETERS, Purpose, Request};
use self::rows::Rows;
use self::types::TypeCache;
use super::Finding;
use super::catalog::{Definition, Relations, Scope};
use super::engine::{Engine, EngineType};
use super::masks::Inspection;
use super::settings::{Setting, SettingError, Settings};
use super::shared::plan::Plan;
use super::shared::pool;
use crate::query::{Deadline, Job, Row, RowSource, Statement, list_numbers};
use crate::sql::{ReadQuery, Refusal, misplaced_list};

pub static TYPE: EngineType = EngineType {
    schemes: &["postgres", "postgresql"],
    url_start: "postgres://",
    telemetry_name: "postgresql",
    hints: &hints::Hints,
    literal: sample::literal,
    unsupported,
    open: |settings| Ok(Box::new(Postgres::new(settings)?)),
    masks: Some(&masks::Masks),
    worker: None,
};

type Pool = pool::Pool<Connector>;
type Lease = pool::Lease<Connector>;

struct Postgres {
    pool: Arc<Pool>,
    recent: guard::RecentQueries,
    functions: FunctionCache,
    types: TypeCache,
    masks: MaskState,
    row_security: bool,
    max_cost: Option<f64>,
}

fn unsupported(setting: Setting) -> Option<&'static str> {
    use Setting::*;
    match setting {
        Url | Login | MaxCost | RowSecurity | AllowFunctions => None,
        Masks | HiddenColumns | RevealLogin => None,
        Tables => Some("on PostgreSQL, use the database's own grants"),
    }
}

#[async_trait]
impl Engine for Postgres {
    async fn vet(&self, sql: &str, deadline: Deadline) -> Result<ReadQuery, Refusal> {
        let parsed = self.recent.parse(sql).await?;
        if !parsed.may_call_functions() {
            return parsed.check_calls(sql, &guard::Functions::default());
        }
        match self.functions.for_query(&self.pool, &parsed, deadline).await {
            Ok(functions) => parsed.check_calls(sql, &functions),
            Err(error) => Err(parsed.refuse(error)),
        }
    }

    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error> {
        if let Some(max_cost) = self.max_cost {
            let mut json = String::new();
            let keep = |row: &Row| {
                json.extend(row.cells().flatten());
                Ok(())
            };
            self.for_each_row(job, Purpose::EstimateCost, statement, keep).await?;
            plan::check_cost(&json, max_cost)?;
        }
        self.types.refresh_if_old(&self.pool, job.deadline).await?;
        let (lease, fields) = self.start(job, Purpose::Run, statement).await?;
        let columns = self.types.columns(&self.pool, fields).await;
        Ok(Box::new(Rows::new(lease, columns, job.deadline).with_note(params::note(statement))))
    }

    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error> {
        let mut plan = CompactPlan::default();
        let keep = |row: &Row| {
            row.cells().flatten().for_each(|line| plan.push(line));
            Ok(())
        };
        self.for_each_row(job, Purpose::Explain, statement, keep).await?;
        Ok(plan.plan)
    }

    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error> {
        relations::read(self, job, scope).await
    }

    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error> {
        definitions::read(self, names, deadline).await
    }

    async fn table_names(&self, job: Job<'_>) -> Result<Option<Vec<String>>, Error> {
        relations::names(self, job).await.map(Some)
    }

    fn sample(&self, table: &Table) -> Sample {
        self.sample_of(table)
    }

    async fn check(&self) -> Vec<Finding> {
        check::findings(self).await
    }

    async fn inspect_masks(&self, deadline: Deadline) -> Result<Inspection, Error> {
        self.find_paths(deadline).await
    }
}

impl Postgres {
    fn new(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self::with_connector(Connector::new(settings)?, settings))
    }

    fn for_one_statement(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self::with_connector(Connector::new(settings)?.for_one_statement(), settings))
    }

    fn with_connector(connector: Connector, settings: &Settings) -> Self {
        Self {
            pool: Pool::new(connector, settings.pool_size),
            recent: guard::RecentQueries::default(),
            functions: FunctionCache::new(settings.allow_functions.clone()),
            types: TypeCache::default(),
            masks: MaskState::new(settings.column_rules.clone()),
            row_security: settings.row_security,
            max_cost: settings.max_cost,
        }
    }

    /// Runs one of dq's own statements for no particular caller, and without the masks' views.
    async fn read_own(
        &self,
        statement: Statement<'_>,
        deadline: Deadline,
        take: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.read_own_with(&[], statement, deadline, take).await
    }

    /// `masks` are the statements that put the masks' views on the search path.
    async fn read_own_with(
        &self,
        masks: &[String],
        statement: Statement<'_>,
        deadline: Deadline,
        take: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let request = Request { masks, ..Request::fixed(statement.sql, deadline.at) };
        self.read_request(request, statement, deadline, take).await
    }

    async fn read_request(
        &self,
        request: Request<'_>,
        statement: Statement<'_>,
        deadline: Deadline,
        take: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let request = Request { params: statement.params, ..request };
        let failed = |error| error::for_caller(error, deadline);
        let mut lease = self.pool.begin(&request, deadline).await.map_err(failed)?;
        lease.fields(statement).await.map_err(failed)?;
        Rows::new(lease, Vec::new(), deadline).for_each(take).await
    }

    async fn for_each_row(
        &self,
        job: Job<'_>,
        purpose: Purpose,
        statement: Statement<'_>,
        take: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (lease, _) = self.start(job, purpose, statement).await?;
        Rows::new(lease, Vec::new(), job.deadline).for_each(take).await
    }

    /// Sends the statement, and reads up to where its rows begin.
    async fn start(
        &self,
        job: Job<'_>,
        purpose: Purpose,
        statement: Statement<'_>,
    ) -> Result<(Lease, Vec<Field>), Error> {
        let Statement { sql, params } = statement;
        if params.len() > MAX_PARAMETERS {
            let message = format!("the limit is {MAX_PARAMETERS} parameters");
            let hint = "pass a list as one array: `= ANY($1)`";
            return Err(ErrorCode::TooLarge.because(message).with_hint(hint));
        }
        if list_numbers(params).next().is_some() {
            self.types.refresh_if_old(&self.pool, job.deadline).await?;
        }
        let comment = &query_comment::of(job, self.row_security);
        let masks = &self.masks.set_up();
        let (deadline, row_memory) = (job.deadline.at, Some(job.row_memory));
        let admitted_at = job.deadline.start();
        let request =
            Request { purpose, comment, sql, params, admitted_at, deadline, row_memory, masks };
        let failed = |error| error::for_caller(error, job.deadline);
        let mut lease = self.pool.begin(&request, job.deadline).await.map_err(failed)?;
        let fields = lease.fields(statement).await.map_err(failed)?;
        // Compared with text, a list would be one long string that matches nothing.
        let type_of = |number: usize| lease.parameter_types.get(number - 1).copied();
        let is_scalar =
            |number: &usize| type_of(*number).is_some_and(|it| self.types.is_scalar(it));
        match list_numbers(params).find(is_scalar) {
            Some(number) => Err(misplaced_list(number, &format!("= ANY(${number})"))),
            None => Ok((lease, fields)),
        }
    }
}
