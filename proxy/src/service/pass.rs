//! An admitted query, from its logged start to its logged outcome.

use std::time::Duration;

use dq_api::audit::Outcome;
use dq_api::{Error, ErrorCode};
use tokio_util::sync::CancellationToken;

use super::caller_limits::ConcurrencyPermit;
use crate::advice;
use crate::audit::{Delivered, Ticket};
use crate::engines::Engine;
use crate::guard::ReadQuery;
use crate::policy::Grant;
use crate::telemetry::RunningQuery;

/// An error waits no longer than this for the names that would improve its hint.
const HINT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct AdmittedQuery<'a, S> {
    pub grant: Grant,
    pub engine: &'a Engine,
    pub ticket: Ticket<S>,
    running: RunningQuery,
    _turn: ConcurrencyPermit,
}

/// Why a query that started gave no result.
pub enum Stopped {
    Failed(Error),
    Cancelled,
}

impl<'a, S> AdmittedQuery<'a, S> {
    pub fn new(
        turn: ConcurrencyPermit,
        grant: Grant,
        engine: &'a Engine,
        ticket: Ticket<S>,
        running: RunningQuery,
    ) -> Self {
        Self { grant, engine, ticket, running, _turn: turn }
    }

    /// Runs `work` until the deadline or a hang-up. Dropping it stops the query in the database.
    pub async fn supervise<T>(
        &self,
        cancel: &CancellationToken,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Stopped> {
        let job = self.ticket.job();
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Stopped::Cancelled),
            () = tokio::time::sleep_until(job.deadline) => Err(Stopped::Failed(job.timed_out())),
            result = work => result.map_err(Stopped::Failed),
        }
    }

    /// Logs the outcome, and gives the result as the caller is to see it.
    pub fn conclude<T>(self, result: Result<T, Stopped>, delivered: Delivered) -> Result<T, Error> {
        let query_id = Some(self.ticket.job().query_id);
        let (outcome, error) = match &result {
            Ok(_) => (Outcome::Ok, None),
            Err(Stopped::Failed(error)) => (Outcome::Failed, Some(error)),
            Err(Stopped::Cancelled) => (Outcome::Cancelled, None),
        };
        self.ticket.finish(outcome, error, delivered);
        self.running.end(outcome, error, delivered.rows);
        result.map_err(|stopped| match stopped {
            Stopped::Failed(error) => Error { query_id, ..error },
            // A caller who is still there to read this did not hang up.
            Stopped::Cancelled => {
                let error =
                    ErrorCode::Unavailable.because("dq is shutting down, and stopped the query");
                Error { query_id, ..error.with_hint("try again") }
            }
        })
    }
}

impl AdmittedQuery<'_, ReadQuery> {
    /// Like [`Self::supervise`], and gives the database's error a hint.
    pub async fn supervise_query<T>(
        &self,
        cancel: &CancellationToken,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Stopped> {
        match self.supervise(cancel, work).await {
            Err(Stopped::Failed(error)) => Err(Stopped::Failed(self.with_advice(error).await)),
            other => other,
        }
    }

    async fn with_advice(&self, error: Error) -> Error {
        let (dialect, query) = (self.engine.dialect(), self.ticket.subject());
        let error = advice::from_text(error, dialect, query.sql());
        if advice::needs_schema(&error, dialect)
            && let Ok(Ok(visible)) =
                tokio::time::timeout(HINT_TIMEOUT, self.engine.tables(&self.ticket)).await
        {
            return advice::from_schema(error, dialect, query, &visible);
        }
        error
    }
}
