//! The only way to run a caller's SQL. Each stage consumes the value of the stage before it:
//!
//! 1. [`Engines::vet`] passes the input through the guard, and returns a [`VettedQuery`].
//! 2. [`VettedQuery::log`] makes its record durable, and returns a [`LoggedQuery`].
//! 3. [`LoggedQuery::start`] sends it to the database.
//!
//! The values own the input, the grant and the engine, and cannot be cloned or built elsewhere. So
//! a query runs at most once, as the kind of work that was logged, with the SQL that was vetted and
//! logged, and on the engine of the role that was granted.

use std::collections::BTreeSet;
use std::sync::Arc;

use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;
use dq_api::{Error, TableName};

use super::empty_answer::WatchedRows;
use super::registry::RoleEngine;
use super::values::{self, Summary};
use super::{Engines, ErrorHints, Listing};
use crate::audit::{AppendError, Audit, Ticket};
use crate::config::Notes;
use crate::hints;
use crate::policy::Grant;
use crate::query::{Deadline, Job, MemoryShare, QueryInput, Reads, RowSource, Statement, Work};
use crate::sql::{self, ReadQuery, Refusal};
use crate::telemetry::RunningQuery;

/// A query that its engine's guard has accepted, and what it would read.
pub struct VettedQuery(Query, Reads);

/// A query whose record is durable.
pub struct LoggedQuery(Arc<Query>);

/// What the database gives for each kind of [`Work`].
pub enum Output {
    Rows(Box<dyn RowSource>),
    Values(Summary),
    Plan(Vec<String>),
    Tables(Listing),
}

pub struct RunLimits {
    pub deadline: Deadline,
    pub max_rows: u64,
    pub row_memory: MemoryShare,
}

pub(super) struct Query {
    pub input: Arc<QueryInput>,
    pub grant: Grant,
    pub role: Arc<RoleEngine>,
    notes: Arc<Notes>,
    limits: RunLimits,
    /// The tables that the SQL names.
    pub tables: BTreeSet<TableName>,
}

impl Engines {
    pub async fn vet(
        &self,
        input: Arc<QueryInput>,
        grant: Grant,
        limits: RunLimits,
    ) -> Result<VettedQuery, Refusal> {
        let role = Arc::clone(self.get(&grant)?);
        let (tables, reads) = match input.work {
            Work::Schema(_) => (BTreeSet::new(), Reads::NOTHING),
            Work::Query | Work::Export | Work::Values | Work::Explain => {
                let ReadQuery { tables, outline } =
                    role.vet(&input.request.sql, limits.deadline).await?;
                (tables, role.catalog.reads(&*role.engine, &outline, limits.deadline).await)
            }
        };
        let notes = self.notes(grant.source());
        Ok(VettedQuery(Query { input, grant, role, notes, limits, tables }, reads))
    }
}

impl RoleEngine {
    pub async fn vet(&self, sql: &str, deadline: Deadline) -> Result<ReadQuery, Refusal> {
        sql::check_text(sql)?;
        self.engine.vet(sql, deadline).await.map_err(|Refusal { error, tables }| Refusal {
            error: hints::from_text(error, self.engine_type.hints, sql),
            tables,
        })
    }
}

impl VettedQuery {
    /// Logs the start of the query. The ticket logs its outcome. A failure comes with the tables
    /// that the query names, for the record of its refusal.
    pub async fn log(
        self,
        audit: &Audit,
    ) -> Result<(LoggedQuery, Ticket), (AppendError, BTreeSet<TableName>)> {
        let Query { input, grant, tables, limits, .. } = &self.0;
        match audit.start_query(input, grant, tables, self.1, limits.deadline).await {
            Ok(ticket) => Ok((LoggedQuery(Arc::new(self.0)), ticket)),
            Err(why) => Err((why, self.0.tables)),
        }
    }
}

impl LoggedQuery {
    pub fn input(&self) -> &QueryInput {
        &self.0.input
    }

    pub fn grant(&self) -> &Grant {
        &self.0.grant
    }

    pub fn limits(&self) -> &RunLimits {
        &self.0.limits
    }

    pub fn dialect(&self) -> Dialect {
        self.0.role.engine_type.hints.dialect()
    }

    pub fn type_aliases(&self) -> TypeAliases {
        self.0.role.engine_type.hints.type_aliases()
    }

    pub fn error_hints(&self) -> ErrorHints {
        ErrorHints(Arc::clone(&self.0))
    }

    pub fn begin_span(&self) -> RunningQuery {
        let Query { input, grant, role, .. } = &*self.0;
        RunningQuery::begin(input, grant, role.engine_type.telemetry_name, role.url())
    }

    /// Dropping this future, or the rows that it returns, stops the query in the database.
    pub async fn start(self) -> Result<Output, Error> {
        let Query { input, grant, role, notes, .. } = &*self.0;
        let (job, request) = (self.0.job(), &input.request);
        let statement = Statement { sql: &request.sql, params: &request.params };
        Ok(match &input.work {
            Work::Query | Work::Export => {
                let rows = role.engine.run(job, statement).await?;
                Output::Rows(Box::new(WatchedRows::new(rows, Arc::clone(&self.0))))
            }
            Work::Values => {
                let rows = role.engine.run(job, statement).await?;
                let max_values = grant.limits().max_rows.try_into().unwrap_or(usize::MAX);
                Output::Values(values::summarize(rows, role.engine_type.literal, max_values).await?)
            }
            Work::Explain => Output::Plan(role.engine.explain(job, statement).await?.into_lines()),
            Work::Schema(wanted) => {
                Output::Tables(role.catalog.list(&*role.engine, job, wanted, notes).await?)
            }
        })
    }
}

impl Query {
    pub fn job(&self) -> Job<'_> {
        let RunLimits { deadline, max_rows, ref row_memory } = self.limits;
        let QueryInput { query_id, ref requester, .. } = *self.input;
        Job { query_id, requester, deadline, max_rows, row_memory }
    }
}
