//! Wraps the engine of a role that has masks, so that nothing runs unless they are known to hold.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, TableName};

use super::Inspection;
use super::advice::Advice;
use crate::engines::catalog::{Definition, Relations, Scope};
use crate::engines::engine::{Engine, EngineType};
use crate::engines::settings::Settings;
use crate::engines::shared::cache::Cache;
use crate::engines::shared::error::SessionError;
use crate::engines::shared::plan::Plan;
use crate::engines::{Finding, Severity};
use crate::hints::DialectHints;
use crate::query::{Column, Deadline, Job, Row, RowSource, Statement};
use crate::sql::{ReadQuery, Refusal};

/// No statement starts on an inspection that began longer ago than this.
const MAX_AGE: Duration = Duration::from_secs(3);
const INSPECTION_TIMEOUT: Duration = Duration::from_secs(30);

struct Enforced {
    engine: Box<dyn Engine>,
    dialect: &'static dyn DialectHints,
    user: String,
    latest: Cache<Inspection>,
}

struct Rows {
    rows: Box<dyn RowSource>,
    advice: Advice,
}

/// Returns `engine` itself if the role has nothing to enforce.
pub fn enforce(
    engine_type: &EngineType,
    settings: &Settings,
    engine: Box<dyn Engine>,
) -> Box<dyn Engine> {
    if engine_type.masks.is_none() || settings.column_rules.is_empty() {
        return engine;
    }
    let user = settings.user.clone();
    Box::new(Enforced { engine, dialect: engine_type.hints, user, latest: Cache::default() })
}

/// The caller is not told the way to the values.
pub fn not_in_force() -> Error {
    let error = ErrorCode::Forbidden
        .because("this role's masks are not in force in the database, so dq refuses its queries")
        .with_hint("do not retry: dq's operator must run `dq-proxy check`, which names the fix");
    Error { cause: Some("masks_not_in_force".into()), ..error }
}

impl Enforced {
    /// A fault is never kept, so a fix takes effect with the next query.
    async fn in_force(&self, deadline: Deadline) -> Result<Arc<Inspection>, Error> {
        if let Some(recent) = self.latest.get(MAX_AGE).filter(|it| it.faults().next().is_none()) {
            return Ok(recent);
        }
        let previous = self.latest.get(Duration::MAX);
        let inspect = async |deadline| {
            self.engine.inspect_masks(deadline).await.map_err(SessionError::<Error>::from)
        };
        let inspection = self.latest.refresh_by(deadline, inspect).await?;
        let Some(fault) = inspection.faults().next() else { return Ok(inspection) };
        if previous.is_none_or(|it| it.faults().all(|known| known.problem != fault.problem)) {
            let Finding { problem, remedy, .. } = fault;
            tracing::warn!(user = self.user, problem, remedy, "a role's masks are not in force");
        }
        Err(not_in_force())
    }
}

#[async_trait]
impl Engine for Enforced {
    async fn vet(&self, sql: &str, deadline: Deadline) -> Result<ReadQuery, Refusal> {
        let query = self.engine.vet(sql, deadline).await?;
        match self.in_force(deadline).await {
            Ok(_) => Ok(query),
            Err(error) => Err(Refusal { error, tables: query.tables }),
        }
    }

    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error> {
        let advice = Advice::on(statement, self.dialect, &*self.in_force(job.deadline).await?);
        let rows = self.engine.run(job, statement).await.map_err(|error| advice.improve(error))?;
        Ok(Box::new(Rows { rows, advice }))
    }

    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error> {
        let advice = Advice::on(statement, self.dialect, &*self.in_force(job.deadline).await?);
        self.engine.explain(job, statement).await.map_err(|error| advice.improve(error))
    }

    async fn compile(&self, job: Job<'_>, sql: &str) -> Result<(), Error> {
        self.in_force(job.deadline).await?;
        self.engine.compile(job, sql).await
    }

    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error> {
        let inspection = self.in_force(job.deadline).await?;
        let mut relations = self.engine.relations(job, scope).await?;
        relations.tables_mut().for_each(|table| inspection.mark(table));
        Ok(relations)
    }

    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error> {
        let inspection = self.in_force(deadline).await?;
        let mut definitions = self.engine.definitions(names, deadline).await?;
        definitions.iter_mut().flatten().for_each(|it| inspection.mark_definition(it));
        Ok(definitions)
    }

    async fn table_names(&self, job: Job<'_>) -> Result<Option<Vec<String>>, Error> {
        let inspection = self.in_force(job.deadline).await?;
        // The database may hide a masked table from the role, which reads only its view.
        let masked = inspection.columns.iter().map(|it| it.column.table.name.clone());
        Ok(self
            .engine
            .table_names(job)
            .await?
            .map(|names| names.into_iter().chain(masked).collect()))
    }

    fn sample(&self, table: &Table) -> Sample {
        self.engine.sample(table)
    }

    async fn check(&self) -> Vec<Finding> {
        let mut findings = self.engine.check().await;
        match self.engine.inspect_masks(Deadline::after(INSPECTION_TIMEOUT)).await {
            Ok(inspection) => findings.extend(inspection.findings),
            // The fault that stops the inspection, such as a failed login, is already listed.
            Err(_) if findings.iter().any(|it| it.severity == Severity::Fault) => {}
            Err(error) => findings.push(Finding::fault(
                format!("cannot check the masks: {}", error.message),
                "see the database's own log",
            )),
        }
        findings
    }
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        self.rows.columns()
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        self.rows.read(row).await.map_err(|error| self.advice.improve(error))
    }

    fn read_buffered(&mut self, row: &mut Row) -> bool {
        self.rows.read_buffered(row)
    }

    fn notes(&self) -> Vec<String> {
        self.rows.notes().into_iter().chain(self.advice.misuse.clone()).collect()
    }
}
