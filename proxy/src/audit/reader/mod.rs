//! Reads the log for an auditor. There is no way to a [`LogReader`] that is not itself logged.
//!
//! A read is many short statements on a connection of its own, and holds no lock or snapshot between
//! them. It ends at the head that the log had when it began.

mod chain;
mod counts;
mod feed;
mod queries;

use std::sync::Arc;

use dq_api::audit::{Anchor, Fact, QueryFilter, SignedHead, Verdict};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Audit;
use crate::policy::{Auditor, Manager};
use crate::store::{self, Store, StoreConnection, Tip};

/// Each holds a connection to the store, apart from those that queries need.
const MOST_READERS: usize = 8;
/// They stay for hours, so they are counted apart.
const MOST_FOLLOWERS: usize = 8;

pub struct LogReaders {
    store: Store,
    audit: Audit,
    readers: Arc<Semaphore>,
    followers: Arc<Semaphore>,
}

pub struct LogReader {
    link: StoreConnection,
    /// Taken before `tip` was, so that no query is `unknown` whose outcome came in time.
    now: Timestamp,
    oldest_seq: u64,
    tip: Tip,
    _place: OwnedSemaphorePermit,
}

impl LogReaders {
    pub fn new(store: Store, audit: Audit) -> Self {
        let places = |count| Arc::new(Semaphore::new(count));
        Self { store, audit, readers: places(MOST_READERS), followers: places(MOST_FOLLOWERS) }
    }

    /// Logs that `auditor` reads `what`. Outcomes that were waiting are written with it.
    pub async fn open(
        &self,
        auditor: &Manager<Auditor>,
        what: impl Into<String>,
        filter: Option<&QueryFilter>,
    ) -> Result<LogReader, Error> {
        let place = wait_for(&self.readers).await?;
        self.log_read(auditor, what.into(), filter).await?;
        self.connect(place).await
    }

    /// The same, for a reader that goes on with [`LogReader::poll_queries`].
    pub async fn open_to_follow(
        &self,
        auditor: &Manager<Auditor>,
        filter: &QueryFilter,
    ) -> Result<LogReader, Error> {
        let place = wait_for(&self.followers).await?;
        self.log_read(auditor, "queries as they come".into(), Some(filter)).await?;
        self.connect(place).await
    }

    /// The proxy refuses to extend a log whose end was tampered with, which is when a verification
    /// is needed most. So where the log is broken is told even if this read could not be logged.
    pub async fn verify(
        &self,
        auditor: &Manager<Auditor>,
        anchor: Anchor,
    ) -> Result<Verdict, Error> {
        let place = wait_for(&self.readers).await?;
        let logged = self.log_read(auditor, "a verification".into(), None).await;
        match self.connect(place).await?.verify(anchor).await? {
            broken @ Verdict::Broken(_) => Ok(broken),
            whole => logged.map(|()| whole),
        }
    }

    async fn log_read(
        &self,
        auditor: &Manager<Auditor>,
        what: String,
        filter: Option<&QueryFilter>,
    ) -> Result<(), Error> {
        filter.map(QueryFilter::check).transpose()?;
        let (actor, filter) = (auditor.caller().actor().clone(), filter.cloned().map(Box::new));
        self.audit.record(Fact::LogRead { actor, what, filter }).await.map(drop).map_err(|_| {
            ErrorCode::Unavailable
                .because("dq cannot write its audit log, and every read of it must be logged")
                .with_hint("try again later; `dqctl audit verify` tells whether the log is broken")
        })
    }

    async fn connect(&self, place: OwnedSemaphorePermit) -> Result<LogReader, Error> {
        read(async {
            let (now, mut link) = (Timestamp::now(), self.store.connect().await?);
            let (oldest_seq, tip) = (link.oldest_seq().await?, link.tip().await?);
            Ok(LogReader { link, now, oldest_seq, tip, _place: place })
        })
        .await
    }
}

impl LogReader {
    pub fn signed_head(&self) -> Result<SignedHead, Error> {
        let head = self.tip.head;
        let signed = self.tip.signature.clone().map(|signature| SignedHead { head, signature });
        signed.ok_or_else(|| damaged(head.seq, "it has no signature"))
    }

    /// Whoever goes on from the record `after` must learn if that would skip any. 0 stands for
    /// whatever is oldest.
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

    /// Fails if a prune that began during this read has taken the record `needed`.
    async fn ensure_kept(&mut self, needed: u64) -> Result<(), Error> {
        let oldest = read(self.link.oldest_seq()).await?;
        if oldest > needed.max(self.oldest_seq) {
            let error =
                ErrorCode::Unavailable.because("the log was pruned while it was being read");
            return Err(error.with_hint("try again"));
        }
        Ok(())
    }
}

async fn wait_for(places: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Error> {
    let place = tokio::time::timeout(store::TIMEOUT, Arc::clone(places).acquire_owned()).await;
    let place = place.ok().and_then(Result::ok);
    place.ok_or_else(|| ErrorCode::Busy.because("too many reads of the log are running"))
}

async fn read<T>(work: impl Future<Output = anyhow::Result<T>>) -> Result<T, Error> {
    store::with_timeout(work).await.map_err(store::unavailable)
}

fn damaged(seq: u64, cause: impl std::fmt::Display) -> Error {
    ErrorCode::Unavailable
        .because(format!("record {seq} of the log is damaged: {cause}"))
        .with_hint("run `dqctl audit verify`")
}
