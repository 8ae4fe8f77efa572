//! Writes and reads the audit log. `chain/mod.rs` describes how a commit works.

mod budget;
mod chain;
mod draft;
mod entry;
mod history;
mod inbox;
mod keys;
mod pacing;
mod queries;
mod reader;
mod refusal_limiter;
mod requests;
mod retention;
mod reveals;
mod submission;
mod ticket;
mod transfer;
mod writer;

use std::sync::Arc;

use anyhow::{Context, ensure};
use dq_api::audit::{Fact, Head};
use dq_api::mapping::{Difference, Mappings};
use dq_api::{Error, ErrorCode};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::budget::{Budget, QueryBudget};
use self::chain::Chain;
use self::entry::Entry;
use self::inbox::{Inbox, Reply, WriteRequest};
pub use self::keys::{begin_log, change_key, keys_used};
pub use self::reader::{LogReader, LogReaders};
use self::refusal_limiter::RefusalLimiter;
use self::retention::Pruner;
pub use self::ticket::{Delivered, Ticket};
pub use self::transfer::move_log;
use crate::auth::Caller;
use crate::config;
use crate::key_file::PrivateKey;
use crate::policy::{Admin, Manager};
use crate::store::{self, Precondition, Store};

/// A handle to this process's log writer.
#[derive(Clone)]
pub struct Audit {
    writer: mpsc::UnboundedSender<WriteRequest>,
    refusals: Arc<RefusalLimiter>,
    last_written: watch::Receiver<Head>,
}

/// Why an event was not written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppendError {
    /// The store changed after the caller had made its decision. The caller may decide again.
    Stale,
    /// The store failed, or did not answer in time. The event may have been written even so.
    StoreFailed,
    /// The caller's daily budget does not cover it.
    OverBudget,
    /// The caller has as many requests for roles as they may.
    TooManyRequests,
}

impl From<Precondition> for AppendError {
    fn from(unmet: Precondition) -> Self {
        match unmet {
            Precondition::MappingsAt(_)
            | Precondition::RecordExists(_)
            | Precondition::RequestOpen(_) => Self::Stale,
            Precondition::RoomForRequest { .. } => Self::TooManyRequests,
            Precondition::WithinBudget { .. } => Self::OverBudget,
        }
    }
}

impl From<AppendError> for Error {
    fn from(why: AppendError) -> Self {
        let message = match why {
            AppendError::Stale => "the mappings keep changing, so nothing was run",
            AppendError::OverBudget => "the daily budget is used up, so nothing was run",
            AppendError::TooManyRequests => "this login has too many requests, so none was added",
            AppendError::StoreFailed => "dq cannot write its audit log, so nothing was run",
        };
        ErrorCode::Unavailable.because(message).with_hint("try again later")
    }
}

/// Checks that there is a store and a key, and that the key is the one that signed the store's log.
pub async fn open_chain(settings: &config::Store) -> anyhow::Result<(Store, PrivateKey)> {
    let store = Store::new(settings);
    let exists = store::with_timeout(store.exists()).await;
    ensure!(
        exists.with_context(|| format!("cannot open the store {store}"))?,
        "there is no store at {store}: restore it, or run `dq-proxy init` to begin a new one{}",
        if store.is_sqlite() { "" } else { ", or `dq-proxy move-store` to bring one from SQLite" }
    );
    PrivateKey::load_all(&settings.signing_key_file)
        .context("store.signing_key_file: the log cannot be extended without its signing key")?;
    let tip = store::with_timeout(async { store.connect().await?.tip().await }).await;
    let tip = tip.with_context(|| format!("cannot open the store {store}"))?;
    let key = keys::signer_of(&tip, &settings.signing_key_file)?;
    Ok((store, key))
}

fn spawn_on_own_thread(task: impl Future<Output = ()> + Send + 'static) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    std::thread::Builder::new().name("audit".into()).spawn(move || runtime.block_on(task)).map(drop)
}

impl Audit {
    /// Starts this process's writer task, and the pruning task if a retention is set.
    pub fn start(store: Store, key: PrivateKey) -> anyhow::Result<Self> {
        let (writer, receiver) = mpsc::unbounded_channel();
        let refusals = Arc::new(RefusalLimiter::new());
        let (announce, last_written) = watch::channel(Head::EMPTY);
        let audit = Self { writer, refusals: Arc::clone(&refusals), last_written };
        if let Some(retention) = store.retention() {
            let (audit, store, key_file) = (audit.clone(), store.clone(), key.file().to_owned());
            tokio::spawn(Pruner { audit, store, key_file, retention }.run());
        }
        let is_sqlite = store.is_sqlite();
        let task = writer::run(Chain::new(store, key), Inbox::new(receiver), refusals, announce);
        // SQLite leaves a core idle while it waits for the disk, and the records can be built there.
        // With PostgreSQL, another thread costs more in wake-ups than it saves.
        if is_sqlite {
            spawn_on_own_thread(task).context("cannot start the log's writer")?;
        } else {
            tokio::spawn(task);
        }
        Ok(audit)
    }

    pub async fn reject_token(&self, client_ip: Option<std::net::IpAddr>, error: &Error) {
        let (error_code, reason) = (error.code, error.message.clone());
        self.record_refusal(error_code, Fact::TokenRejected { client_ip, error_code, reason })
            .await;
    }

    /// Logs that a valid token was refused something other than a query.
    pub async fn refuse_access(&self, caller: &Caller, action: &str, error_code: ErrorCode) {
        let (actor, action) = (caller.actor().clone(), action.to_owned());
        self.record_refusal(error_code, Fact::AccessRefused { actor, action, error_code }).await;
    }

    /// Logs a refusal. The caller is refused even if the store fails, so a refusal that cannot be
    /// written is counted instead.
    async fn record_refusal(&self, error_code: ErrorCode, fact: Fact) {
        if self.refusals.allows_record(error_code) && self.record(fact).await.is_err() {
            self.refusals.count(error_code);
        }
    }

    /// Stores `proposed` as the next revision, in one transaction with its event.
    pub async fn change_mappings(
        &self,
        admin: &Manager<Admin>,
        proposed: &Mappings,
        difference: Difference,
    ) -> Result<(), AppendError> {
        self.append(Entry::of_mappings(admin.caller(), proposed, difference)?).await.map(drop)
    }

    /// Makes `fact` durable, and returns the number of its record.
    pub async fn record(&self, fact: Fact) -> Result<u64, AppendError> {
        self.append(Entry::new(fact)).await
    }

    /// Whether the log can be extended now. The check writes any deferred events, and adds none of
    /// its own.
    pub async fn is_writable(&self) -> bool {
        self.send(WriteRequest::Flush).await.is_ok()
    }

    /// Writes the deferred events and the refusal counts, and puts the final head in the proxy's
    /// own log. Returns whether that succeeded.
    pub async fn close(&self) -> bool {
        self.send(WriteRequest::Close).await.is_ok()
    }

    /// The head after this process's newest commit.
    fn last_written(&self) -> Head {
        *self.last_written.borrow()
    }

    /// Has the next commit write the counts of refusals, which otherwise wait up to ten seconds.
    fn defer_refusal_counts(&self) {
        for entry in self.refusals.take_counts() {
            // The writer is gone only when the process is ending.
            let _ = self.writer.send(WriteRequest::Defer(Box::new(entry)));
        }
    }

    async fn append(&self, entry: Entry) -> Result<u64, AppendError> {
        self.send(|reply| WriteRequest::Append(Box::new(entry), reply)).await
    }

    async fn send(&self, request: impl FnOnce(Reply) -> WriteRequest) -> Result<u64, AppendError> {
        let (reply, mut answer) = oneshot::channel();
        self.writer.send(request(reply)).map_err(|_| AppendError::StoreFailed)?;
        if let Ok(answered) = tokio::time::timeout(store::TIMEOUT, &mut answer).await {
            return answered.unwrap_or(Err(AppendError::StoreFailed));
        }
        // Close the channel before the last look. Then either the answer is already here, or the
        // writer's send fails and it knows that this caller gave up.
        answer.close();
        answer.try_recv().unwrap_or(Err(AppendError::StoreFailed))
    }
}
