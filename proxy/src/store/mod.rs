//! Keeps the mappings and the audit log, in SQLite or PostgreSQL. Its SQL is written once, in what
//! the two have in common; `connect`, `setup`, `commit` and the migrations hold the rest.
//!
//! Writes go through [`Commit`], which the audit writer alone uses: nothing changes unlogged.

mod commit;
mod connect;
mod counts;
mod landmarks;
mod mappings;
mod migrate;
mod moving;
mod narrow;
mod records;
mod rows;
mod search;
mod setup;
mod statement;

use std::time::Duration;

use anyhow::anyhow;
use dq_api::{Error, ErrorCode};

pub use self::commit::{Commit, Tip};
pub use self::connect::{Store, StoreConnection};
pub use self::landmarks::Landmark;
pub use self::mappings::NewRevision;
pub use self::rows::NewRecord;
pub use self::search::{Cursor, FoundQuery, Scan};

/// Marks a SQLite file as a store of dq (`PRAGMA application_id`), so that it is never a source.
pub const APPLICATION_ID: i32 = 0x6471_6C67;

/// How long anything waits for the store before it answers `unavailable`.
pub const TIMEOUT: Duration = Duration::from_secs(9);
/// Longer than the wait for the chain's lock.
const KEPT_CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives `work` on the store a bounded time.
pub async fn with_timeout<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let late = |_| anyhow!("the store did not answer within {TIMEOUT:?}");
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

/// Tries `work` on a connection that was kept, which may have died or been dropped in silence since.
/// It gives up in time for a new one to be tried.
pub async fn try_existing_connection<T>(
    work: impl Future<Output = anyhow::Result<T>>,
) -> Option<T> {
    let result = tokio::time::timeout(KEPT_CONNECTION_TIMEOUT, work).await;
    let result = result.unwrap_or_else(|late| Err(late.into()));
    result
        .inspect_err(|cause| tracing::warn!(cause = describe(cause), "reconnecting to the store"))
        .ok()
}

/// The error and its causes, without those that the driver has already quoted.
pub fn describe(error: &anyhow::Error) -> String {
    let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    causes.join(": ")
}

/// Tells the operator the cause, and the caller only that there is one.
pub fn unavailable(cause: anyhow::Error) -> Error {
    tracing::error!(cause = describe(&cause), "cannot read the store");
    ErrorCode::Unavailable.because("dq cannot read its store").with_hint("try again later")
}
