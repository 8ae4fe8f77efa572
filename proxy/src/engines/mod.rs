//! Runs statements on sources. An engine is one role's access to one source.
//!
//! Every future here may be dropped at any point, and so may [`Rows`]: the database then stops the
//! query. That is how a deadline and a caller's disconnect take effect.
//!
//! An engine's errors are for the caller. What only the operator should read goes to `tracing`,
//! and database error text, which can quote rows, never does.

mod finding;
mod job;
mod mysql;
mod net;
#[cfg(feature = "past-the-guard")]
pub mod past_the_guard;
mod pool;
mod postgres;
mod registry;
mod row;
mod settings;
mod sqlite;

use std::path::Path;

use dq_api::Error;
use dq_api::query::{Column, Dialect};
use dq_api::schema::Table;

pub use self::finding::{Finding, Severity};
pub use self::job::{Job, Requester, Statement};
pub use self::registry::Engines;
pub use self::row::{Row, RowMemory};
pub use self::sqlite::run_worker as run_sqlite_worker;
use crate::audit::Ticket;
use crate::config::{Database, Role, Source};
use crate::guard::{self, ReadQuery, Refusal};

pub enum Engine {
    MySql(mysql::Engine),
    Postgres(postgres::Engine),
    Sqlite(sqlite::Engine),
}

impl Engine {
    /// Checks the settings and connects to nothing. Relative paths start from `folder`.
    pub fn new(source: &Source, role: &Role, folder: &Path) -> anyhow::Result<Self> {
        Ok(match &source.database {
            Database::MySql(url) => Self::MySql(mysql::Engine::new(url, source, role, folder)?),
            Database::Postgres(url) => {
                Self::Postgres(postgres::Engine::new(url, source, role, folder)?)
            }
            Database::Sqlite(file) => Self::Sqlite(sqlite::Engine::new(file, source, role)?),
        })
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::MySql(_) => Dialect::MySql,
            Self::Postgres(_) => Dialect::PostgreSql,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// Puts `sql` before this dialect's guard, with the facts about the source that it judges by.
    /// Those come from fixed statements: the database hears nothing of `sql`.
    pub async fn vet(&self, sql: &str) -> Result<ReadQuery, Refusal> {
        guard::check_text(sql)?;
        match self {
            Self::MySql(engine) => engine.vet(sql).await,
            Self::Postgres(engine) => engine.vet(sql).await,
            Self::Sqlite(engine) => engine.vet(sql).await,
        }
    }

    /// Starts the query. The caller stops reading at its own row cap.
    pub async fn run(&self, ticket: &Ticket<ReadQuery>) -> Result<Rows, Error> {
        self.start(ticket.job(), ticket.statement()).await
    }

    async fn start(&self, job: &Job, statement: Statement<'_>) -> Result<Rows, Error> {
        Ok(match self {
            Self::MySql(engine) => Rows::MySql(engine.run(job, statement).await?),
            Self::Postgres(engine) => Rows::Postgres(engine.run(job, statement).await?),
            Self::Sqlite(engine) => Rows::Sqlite(engine.run(job, statement).await?.into()),
        })
    }

    /// The lines of a compact plan. The query is not run.
    pub async fn explain(&self, ticket: &Ticket<ReadQuery>) -> Result<Vec<String>, Error> {
        let (job, statement) = (ticket.job(), ticket.statement());
        match self {
            Self::MySql(engine) => engine.explain(job, statement).await,
            Self::Postgres(engine) => engine.explain(job, statement).await,
            Self::Sqlite(engine) => engine.explain(job, statement).await,
        }
    }

    /// All that the role may read, in order of name, with `referenced_by` left empty.
    pub async fn tables<S>(&self, ticket: &Ticket<S>) -> Result<Vec<Table>, Error> {
        let job = ticket.job();
        match self {
            Self::MySql(engine) => engine.tables(job).await,
            Self::Postgres(engine) => engine.tables(job).await,
            Self::Sqlite(engine) => engine.tables(job).await,
        }
    }

    /// Logs in as the role, and reports what an operator should mend. It takes bounded time.
    pub async fn check(&self) -> Vec<Finding> {
        match self {
            Self::MySql(engine) => engine.check().await,
            Self::Postgres(engine) => engine.check().await,
            Self::Sqlite(engine) => engine.check().await,
        }
    }
}

/// A running query.
pub enum Rows {
    MySql(mysql::Rows),
    Postgres(postgres::Rows),
    Sqlite(Box<sqlite::Rows>),
}

impl Rows {
    pub fn columns(&self) -> &[Column] {
        match self {
            Self::MySql(rows) => rows.columns(),
            Self::Postgres(rows) => rows.columns(),
            Self::Sqlite(rows) => rows.columns(),
        }
    }

    /// The next row, or `None` once the statement has succeeded.
    pub async fn next(&mut self) -> Result<Option<&Row>, Error> {
        match self {
            Self::MySql(rows) => rows.next().await,
            Self::Postgres(rows) => rows.next().await,
            Self::Sqlite(rows) => rows.next().await,
        }
    }
}
