//! Trino as a source. dq logs in as the role's user, runs each statement in a read-only transaction,
//! and then rolls that back.
//!
//! The protocol is HTTP: a statement is posted, and each page of its result links to the next.

mod address;
mod check;
mod coordinator;
mod definitions;
mod error;
mod execution;
mod guard;
mod hints;
mod literal;
mod metadata;
mod page;
mod params;
mod plan;
mod relations;
mod rows;
mod sample;
mod session;
mod statement;
mod types;

use std::sync::Arc;

use async_trait::async_trait;
use dq_api::schema::Table;
use dq_api::values::Sample;
use dq_api::{Error, QueryId, TableName};
use tokio::sync::Semaphore;

use self::address::Address;
use self::coordinator::Coordinator;
use self::session::Session;
use super::Finding;
use super::catalog::{Definition, Relations, Scope};
use super::engine::{Engine, EngineType};
use super::settings::{Setting, SettingError, Settings};
use super::shared::plan::Plan;
use super::shared::pool::{give_up_time, wait_for_slot};
use crate::query::{Deadline, Job, RowSource, Statement};
use crate::sql::{self, ReadQuery, Refusal};

pub static TYPE: EngineType = EngineType {
    schemes: &["trino"],
    url_start: "trino://",
    telemetry_name: "trino",
    hints: &hints::Hints,
    literal: sample::literal,
    unsupported,
    open,
    masks: None,
    worker: None,
};

struct Trino {
    coordinator: Arc<Coordinator>,
    /// One permit for each of the role's `pool_size`.
    slots: Arc<Semaphore>,
}

fn unsupported(setting: Setting) -> Option<&'static str> {
    use Setting::*;
    Some(match setting {
        Url | Login => return None,
        Masks | RevealLogin => "on Trino, use a column `mask` in its own access rules",
        HiddenColumns => {
            "on Trino, deny the column with `\"allow\": false` in its own access rules"
        }
        Tables => "on Trino, grant tables in its own access rules",
        AllowFunctions => "on Trino, grant functions in its own access rules",
        RowSecurity => "on Trino, give the role's user a row `filter` in its own access rules",
        MaxCost => {
            "Trino's estimates are often missing: set its own `query.max-scan-physical-bytes`, or \
             use its resource groups"
        }
    })
}

fn open(settings: &Settings) -> Result<Box<dyn Engine>, SettingError> {
    let address = Address::parse(settings.url.as_str(), &settings.folder);
    let address = address.map_err(|cause| Setting::Url.error(cause))?;
    // The password follows the first colon of the login, so the rest of the name would join it.
    if settings.user.contains(':') {
        return Err(Setting::Login.error("a Trino user's name cannot hold a colon"));
    }
    Ok(Box::new(Trino {
        coordinator: Coordinator::new(address, settings).into(),
        slots: Semaphore::new(settings.pool_size).into(),
    }))
}

#[async_trait]
impl Engine for Trino {
    async fn vet(&self, sql: &str, _deadline: Deadline) -> Result<ReadQuery, Refusal> {
        let home = self.coordinator.address.home.clone();
        sql::parse_on_thread(sql, move |sql| guard::vet(sql, &home)).await
    }

    async fn run(
        &self,
        job: Job<'_>,
        statement: Statement<'_>,
    ) -> Result<Box<dyn RowSource>, Error> {
        let session = self.session(Some(job.query_id), job.deadline).await?;
        Ok(Box::new(statement::start(session, job, None, statement).await?))
    }

    async fn explain(&self, job: Job<'_>, statement: Statement<'_>) -> Result<Plan, Error> {
        let session = self.session(Some(job.query_id), job.deadline).await?;
        plan::read(statement::start(session, job, Some(plan::PREFIX), statement).await?).await
    }

    async fn relations(&self, job: Job<'_>, scope: Scope<'_>) -> Result<Relations, Error> {
        let session = self.session(Some(job.query_id), job.deadline).await?;
        relations::read(&session, scope).await.map_err(|failure| session.error(failure))
    }

    fn sample(&self, table: &Table) -> Sample {
        sample::of(table)
    }

    async fn definitions(
        &self,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Definition>>, Error> {
        let session = self.session(None, deadline).await?;
        definitions::read(&session, names).await.map_err(|failure| session.error(failure))
    }

    async fn check(&self) -> Vec<Finding> {
        check::findings(&self.coordinator).await
    }
}

impl Trino {
    async fn session(
        &self,
        query_id: Option<QueryId>,
        deadline: Deadline,
    ) -> Result<Arc<Session>, Error> {
        let slot = wait_for_slot(&self.slots, give_up_time(deadline)).await?;
        Ok(Session::new(&self.coordinator, Some(slot), query_id, deadline))
    }
}
