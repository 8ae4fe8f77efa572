//! Reads the log for an auditor. Every way to get a [`LogReader`] first logs the read.
//!
//! A read is a series of short statements on its own connection, and holds no lock or snapshot
//! between them. It sees the records up to the head that the log had when the read began.

mod chain;
mod feed;
mod omissions;
mod parse;
mod queries;
mod review;
mod summary;
mod timeline;

use std::sync::Arc;

use dq_api::audit::{Anchor, ExtendedFilter, Fact, Search, SignedHead, Verdict};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Audit;
use crate::policy::{Auditor, Manager};
use crate::store::{self, Store, StoreConnection, Tip};

/// Each reader holds a connection to the store, in addition to those that queries need.
const MAX_READERS: usize = 8;
/// Followers stay connected for hours, so they have a separate limit and cannot keep other readers
/// out.
const MAX_FOLLOWERS: usize = 8;

pub struct LogReaders {
    store: Store,
    audit: Audit,
    readers: Arc<Semaphore>,
    followers: Arc<Semaphore>,
}

pub struct LogReader {
    connection: StoreConnection,
    /// The time against which deadlines are judged. It is taken before `tip` is read, so that a
    /// query whose outcome was written in time is never shown as `unknown`.
    now: Timestamp,
    oldest_seq: u64,
    tip: Tip,
    _permit: OwnedSemaphorePermit,
}

impl LogReaders {
    pub fn new(store: Store, audit: Audit) -> Self {
        let semaphore = |count| Arc::new(Semaphore::new(count));
        Self { store, audit, readers: semaphore(MAX_READERS), followers: semaphore(MAX_FOLLOWERS) }
    }

    /// Logs that `auditor` reads `what`, and opens a reader. The same commit writes this process's
    /// deferred outcomes and counts of refusals, so the reader sees them.
    pub async fn open(
        &self,
        auditor: &Manager<Auditor>,
        what: impl Into<String>,
        search: Option<&Search>,
    ) -> Result<LogReader, Error> {
        let permit = acquire(&self.readers).await?;
        self.log_read(auditor, what.into(), search).await?;
        self.connect(permit).await
    }

    /// Like [`Self::open`], for a reader that follows the log with [`LogReader::poll_queries`].
    pub async fn open_to_follow(
        &self,
        auditor: &Manager<Auditor>,
        search: &Search,
    ) -> Result<LogReader, Error> {
        let permit = acquire(&self.followers).await?;
        self.log_read(auditor, "queries as they come".into(), Some(search)).await?;
        self.connect(permit).await
    }

    /// Verifies the whole log. A broken log is reported even if this read could not be logged: the
    /// proxy refuses to extend a log whose end was tampered with, and that is when an auditor needs
    /// the verdict most.
    pub async fn verify(
        &self,
        auditor: &Manager<Auditor>,
        anchor: Anchor,
    ) -> Result<Verdict, Error> {
        let permit = acquire(&self.readers).await?;
        let logged = self.log_read(auditor, "a verification".into(), None).await;
        let last_written = self.audit.last_written();
        match self.connect(permit).await?.verify(anchor, last_written).await? {
            broken @ Verdict::Broken(_) => Ok(broken),
            whole => logged.map(|()| whole),
        }
    }

    async fn log_read(
        &self,
        auditor: &Manager<Auditor>,
        what: String,
        search: Option<&Search>,
    ) -> Result<(), Error> {
        search.map(Search::check).transpose()?;
        let actor = auditor.caller().actor().clone();
        let filter = search.map(|it| Box::new(it.filter.clone()));
        let extended = search.map(|it| &it.extended).filter(|it| **it != ExtendedFilter::default());
        let extended_filter = extended.cloned().map(Box::new);
        self.audit.defer_refusal_counts();
        self.audit
            .record(Fact::LogRead { actor, what, filter, extended_filter })
            .await
            .map(drop)
            .map_err(|_| {
                ErrorCode::Unavailable
                    .because("dq cannot write its audit log, and every read of it must be logged")
                    .with_hint(
                        "try again later; `dqctl audit verify` tells whether the log is broken",
                    )
            })
    }

    async fn connect(&self, permit: OwnedSemaphorePermit) -> Result<LogReader, Error> {
        read(async {
            let (now, mut connection) = (Timestamp::now(), self.store.connect().await?);
            let (oldest_seq, tip) = (connection.oldest_seq().await?, connection.tip().await?);
            Ok(LogReader { connection, now, oldest_seq, tip, _permit: permit })
        })
        .await
    }
}

impl LogReader {
    pub fn signed_head(&self) -> Result<SignedHead, Error> {
        let head = self.tip.head;
        let signed = self.tip.signature.clone().map(|signature| SignedHead { head, signature });
        signed.ok_or_else(|| {
            ErrorCode::Unavailable
                .because(format!("record {} of the log is damaged: it has no signature", head.seq))
                .with_hint("run `dqctl audit verify`")
        })
    }

    /// Fails if continuing after record `after` would skip pruned records, or if the log ends
    /// before it. An `after` of 0 means the oldest record that remains.
    pub fn check_position(&self, after: u64) -> Result<(), Error> {
        let (pruned, head) = (self.oldest_seq - 1, self.tip.head.seq);
        if after > head {
            Err(ErrorCode::Conflict
                .because(format!("the log ends at record {head}, before record {after}"))
                .with_hint(
                    "if the log once reached it, it was cut or restored: run `dqctl audit verify`",
                ))
        } else if after > 0 && after < pruned {
            Err(ErrorCode::Conflict
                .because(format!("records {} to {pruned} are no longer in the log", after + 1))
                .with_hint(format!("`dqctl audit verify` tells whether they were pruned; go on without them with --after {pruned}")))
        } else {
            Ok(())
        }
    }

    /// Fails if record `needed` was pruned after this read began.
    async fn ensure_not_pruned(&mut self, needed: u64) -> Result<(), Error> {
        let oldest = read(self.connection.oldest_seq()).await?;
        if oldest > needed.max(self.oldest_seq) {
            let error =
                ErrorCode::Unavailable.because("the log was pruned while it was being read");
            return Err(error.with_hint("try again"));
        }
        Ok(())
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Error> {
    let permit = tokio::time::timeout(store::TIMEOUT, Arc::clone(semaphore).acquire_owned()).await;
    let permit = permit.ok().and_then(Result::ok);
    permit.ok_or_else(|| ErrorCode::Busy.because("too many reads of the log are running"))
}

async fn read<T>(work: impl Future<Output = anyhow::Result<T>>) -> Result<T, Error> {
    store::with_timeout(work).await.map_err(store::unavailable)
}
