//! Stores the mappings and the audit log, in SQLite or PostgreSQL. Most SQL is written once, in the
//! syntax that the two share. The differences are in `connect`, `setup`, `migrate`, `transaction`,
//! the migrations, and the calls of `StoreConnection::dialect`.
//!
//! Every write goes through a [`Transaction`]. Only `audit` commits one, so every change is logged.

mod budgets;
mod candidates;
mod conditional;
mod connect;
mod counts;
mod cursor;
mod filter;
mod maintenance;
mod mappings;
mod migrate;
mod open_file;
mod records;
mod requests;
mod rows;
mod search;
mod setup;
mod statement;
mod time_range;
mod transaction;
mod transfer;
mod unjudged;

use std::time::Duration;

use anyhow::anyhow;
use dq_api::{Error, ErrorCode};

pub use self::budgets::{Charge, Usage};
pub use self::conditional::{ConditionalWrite, Mutation, Precondition};
pub use self::connect::{Store, StoreConnection};
pub use self::cursor::{Cursor, Order};
pub use self::maintenance::MaintenanceEvent;
pub use self::mappings::NewRevision;
pub use self::requests::{RequestFilter, RequestLimits, StoredRequest};
pub use self::rows::NewRecord;
pub use self::search::{FoundQuery, Scan};
pub use self::transaction::{Tip, Transaction};

/// Marks a SQLite file as a store of dq (`PRAGMA application_id`), so that it is never a source.
pub const APPLICATION_ID: i32 = 0x6471_6C67;

/// How long anything waits for the store before it answers `unavailable`.
pub const TIMEOUT: Duration = Duration::from_secs(9);
/// Longer than the 4 s that the store waits for the chain's lock, so that a busy store is not taken
/// for a dead connection.
const EXISTING_CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs `work`, and fails if it takes longer than [`TIMEOUT`].
pub async fn with_timeout<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let elapsed = |_| anyhow!("the store did not answer within {TIMEOUT:?}");
    tokio::time::timeout(TIMEOUT, work).await.map_err(elapsed)?
}

/// Runs `work`, which uses an existing connection that may have died while it was idle. Returns
/// `None` if it fails, early enough for the caller to try a new connection within [`TIMEOUT`].
pub async fn try_existing_connection<T>(
    work: impl Future<Output = anyhow::Result<T>>,
) -> Option<T> {
    let result = tokio::time::timeout(EXISTING_CONNECTION_TIMEOUT, work).await;
    let result = result.unwrap_or_else(|elapsed| Err(elapsed.into()));
    result
        .inspect_err(|cause| tracing::warn!(cause = describe(cause), "reconnecting to the store"))
        .ok()
}

/// Formats an error with its causes, leaving out a cause that the message before it already quotes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    causes.join(": ")
}

/// Logs the cause for the operator, and returns an error for the caller that does not reveal it.
pub fn unavailable(cause: anyhow::Error) -> Error {
    tracing::error!(cause = describe(&cause), "cannot read the store");
    ErrorCode::Unavailable.because("dq cannot read its store").with_hint("try again later")
}
