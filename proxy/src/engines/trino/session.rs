//! The statements that dq sends for one request. Trino keeps no session, so each statement's headers
//! say all that holds for it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dq_api::{Error, QueryId};
use reqwest::header::{HeaderMap, HeaderValue};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use super::coordinator::Coordinator;
use super::error::Failure;
use super::execution::{Execution, Request};
use crate::query::{Deadline, RowMemory};

const TRANSACTION_ID: &str = "x-trino-transaction-id";
/// Trino's own limit ends a query only if dq could not, so it comes a little after the deadline.
const RUN_TIME_MARGIN: Duration = Duration::from_secs(1);
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it rolls back its transaction, and then frees its place among the role's `pool_size`.
pub struct Session {
    pub coordinator: Arc<Coordinator>,
    pub deadline: Deadline,
    headers: HeaderMap,
    transaction_id: OnceLock<HeaderValue>,
    slot: Option<OwnedSemaphorePermit>,
}

/// A session in which Trino has confirmed a read-only transaction. A caller's SQL runs only here.
pub struct Transaction(Arc<Session>);

impl Session {
    pub fn new(
        coordinator: &Arc<Coordinator>,
        slot: Option<OwnedSemaphorePermit>,
        query_id: Option<QueryId>,
        deadline: Deadline,
    ) -> Arc<Self> {
        let mut headers = HeaderMap::new();
        // This value says that the client can hold a transaction, and has none yet.
        headers.insert(TRANSACTION_ID, HeaderValue::from_static("NONE"));
        // These join Trino's log to dq's.
        if let Some(Ok(id)) = query_id.map(|id| HeaderValue::try_from(id.to_string())) {
            headers.insert("x-trino-trace-token", id.clone());
            headers.insert("x-trino-client-info", id);
        }
        let (coordinator, transaction_id) = (Arc::clone(coordinator), OnceLock::new());
        Arc::new(Self { coordinator, deadline, headers, transaction_id, slot })
    }

    /// It goes on in a task of its own if the caller leaves, because only its last page tells which
    /// transaction to roll back.
    pub async fn begin(self: Arc<Self>) -> Result<Transaction, Failure> {
        let (sender, begun) = oneshot::channel();
        let time = self.deadline.remaining() + CLEAN_UP_TIMEOUT;
        tokio::spawn(timeout(time, async move {
            let outcome = self.fetch::<Vec<bool>>("START TRANSACTION READ ONLY").await;
            let _ = sender.send(outcome.map(|_| self));
        }));
        let session = begun.await.map_err(|_| Failure::malformed("no transaction"))??;
        session.transaction_id.get().ok_or_else(|| Failure::malformed("no transaction"))?;
        Ok(Transaction(session))
    }

    /// Starts one of dq's own statements.
    pub async fn start(self: &Arc<Self>, sql: &str) -> Result<Execution, Failure> {
        let request = Request { sql, prepared: None };
        Execution::start(Arc::clone(self), request, RowMemory::default()).await
    }

    /// The rows of one of dq's own statements, which must be few.
    pub async fn fetch<T: DeserializeOwned>(
        self: &Arc<Self>,
        sql: &str,
    ) -> Result<Vec<T>, Failure> {
        self.start(sql).await?.collect().await
    }

    pub fn request_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        if let Some(id) = self.transaction_id.get() {
            headers.insert(TRANSACTION_ID, id.clone());
        }
        let milliseconds = (self.deadline.remaining() + RUN_TIME_MARGIN).as_millis();
        if let Ok(limit) = format!("query_max_run_time={milliseconds}ms").try_into() {
            headers.insert("x-trino-session", limit);
        }
        headers
    }

    pub fn note_response(&self, headers: &HeaderMap) {
        if let Some(id) = headers.get("x-trino-started-transaction-id") {
            self.transaction_id.get_or_init(|| id.clone());
        }
    }

    pub fn error(&self, failure: Failure) -> Error {
        failure.for_caller(&self.coordinator.account, self.deadline)
    }

    /// Moves the transaction, if there is one, and the slot into a future that ends them.
    fn rollback(&mut self) -> Option<impl Future<Output = Result<(), Failure>> + use<>> {
        let mut headers = std::mem::take(&mut self.headers);
        headers.insert(TRANSACTION_ID, self.transaction_id.take()?);
        let last = Arc::new(Self {
            coordinator: Arc::clone(&self.coordinator),
            deadline: Deadline::after(CLEAN_UP_TIMEOUT),
            headers,
            transaction_id: OnceLock::new(),
            slot: self.slot.take(),
        });
        Some(async move { last.fetch::<Vec<bool>>("ROLLBACK").await.map(drop) })
    }
}

impl Transaction {
    pub async fn start(
        &self,
        request: Request<'_>,
        memory: RowMemory,
    ) -> Result<Execution, Failure> {
        Execution::start(Arc::clone(&self.0), request, memory).await
    }

    /// For a program that may end before a drop's rollback has run.
    pub async fn roll_back(self) -> Result<(), Failure> {
        match Arc::into_inner(self.0).and_then(|mut session| session.rollback()) {
            Some(rollback) => rollback.await,
            None => Ok(()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(rollback) = self.rollback() {
            clean_up("roll back a read-only transaction", rollback);
        }
    }
}

/// Runs `work` in the background, for a bounded time.
pub fn clean_up(
    what: &'static str,
    work: impl Future<Output = Result<(), Failure>> + Send + 'static,
) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    runtime.spawn(async move {
        if !matches!(timeout(CLEAN_UP_TIMEOUT, work).await, Ok(Ok(()))) {
            tracing::warn!("cannot {what} on a source; its own timeout will end it");
        }
    });
}
