//! The one task in each process that writes the log. It commits all waiting events in one
//! transaction (a group commit), so that they share the cost of syncing to disk.

use std::sync::Arc;
use std::time::Duration;

use dq_api::audit::Head;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until, timeout_at};

use super::AppendError;
use super::chain::{Chain, Committed};
use super::entry::{Entry, Receipt};
use super::inbox::{Inbox, Reply, WriteRequest};
use super::pacing::Pacing;
use super::refusal_limiter::RefusalLimiter;
use crate::store;
use crate::telemetry::time_commit;

/// How long a deferred event waits to share a commit with other events, before it gets its own.
const DEFER_TIMEOUT: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const COUNT_INTERVAL: Duration = Duration::from_secs(10);
const HEAD_INTERVAL: Duration = Duration::from_mins(1);
const ERROR_LOG_INTERVAL: Duration = Duration::from_secs(10);
const MAX_BATCH_REQUESTS: usize = 512;
/// Limits the callers' text in one batch, so that a few large queries cannot make a commit too slow
/// for everyone in it.
const MAX_BATCH_BYTES: usize = 2 << 20;

pub async fn run(
    mut chain: Chain,
    mut inbox: Inbox,
    refusals: Arc<RefusalLimiter>,
    last_written: watch::Sender<Head>,
) {
    let every = |period| {
        let mut ticks = interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks
    };
    let (mut counts, mut heads) = (every(COUNT_INTERVAL), every(HEAD_INTERVAL));
    let (mut due, mut outage) = (None::<Instant>, OutageLog::default());
    let mut pacing = Pacing::new();
    loop {
        let mut batch = Batch::default();
        tokio::select! {
            first = inbox.recv() => match first {
                Some(first) => batch = Batch::receive(first, &mut inbox, &pacing).await,
                None => return,
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            _ = counts.tick() => chain.defer(refusals.take_counts()),
            _ = heads.tick() => chain.log_head(),
        }
        chain.defer(batch.deferred.drain(..));
        if batch.closing {
            chain.defer(refusals.take_counts());
        }
        if batch.has_waiters() || due.is_some_and(|due| due <= Instant::now()) {
            let callers = batch.replies.len();
            let result = batch.commit(&mut chain, &last_written).await;
            pacing.commit_ended(callers, inbox.count_appends(), Instant::now());
            outage.report(&result);
            due =
                (result.is_err() && chain.has_deferred()).then(|| Instant::now() + RETRY_INTERVAL);
        }
        if chain.has_deferred() {
            due.get_or_insert_with(|| Instant::now() + DEFER_TIMEOUT);
        }
    }
}

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    /// One reply for each of `entries`, in the same order.
    replies: Vec<Reply>,
    flushes: Vec<Reply>,
    deferred: Vec<Entry>,
    closing: bool,
    requests: usize,
    bytes: usize,
}

impl Batch {
    /// Takes `first` and the requests behind it, up to the limits of a batch.
    async fn receive(first: WriteRequest, inbox: &mut Inbox, pacing: &Pacing) -> Self {
        let (mut batch, size) = (Self::default(), pacing.batch_size(Instant::now()));
        batch.add(first);
        while batch.has_room() && batch.entries.len() < size.at_most {
            let next = match inbox.try_recv() {
                None if (1..size.wait_for).contains(&batch.entries.len()) => {
                    timeout_at(pacing.deadline, inbox.recv()).await.ok().flatten()
                }
                next => next,
            };
            let Some(request) = next else { break };
            batch.add(request);
        }
        batch
    }

    fn add(&mut self, request: WriteRequest) {
        self.requests += 1;
        match request {
            // The caller has timed out, and was told that nothing was done.
            WriteRequest::Append(_, reply) if reply.is_closed() => {}
            WriteRequest::Append(entry, reply) => {
                self.bytes += entry.size();
                self.entries.push(*entry);
                self.replies.push(reply);
            }
            WriteRequest::Defer(entry) => self.deferred.push(*entry),
            WriteRequest::Flush(reply) => self.flushes.push(reply),
            WriteRequest::Close(reply) => {
                self.flushes.push(reply);
                self.closing = true;
            }
        }
    }

    fn has_room(&self) -> bool {
        self.requests < MAX_BATCH_REQUESTS && self.bytes < MAX_BATCH_BYTES
    }

    fn has_waiters(&self) -> bool {
        !self.replies.is_empty() || !self.flushes.is_empty()
    }

    /// Commits the batch and answers its callers. On failure the replies are dropped, which each
    /// caller reads as [`AppendError::StoreFailed`].
    async fn commit(
        self,
        chain: &mut Chain,
        last_written: &watch::Sender<Head>,
    ) -> anyhow::Result<()> {
        let Committed { head, results } = time_commit(chain.extend(&self.entries)).await?;
        last_written.send_replace(head);
        for (reply, result) in self.replies.into_iter().zip(results) {
            let receipt = result.map_err(AppendError::from);
            if reply.send(receipt.map(|receipt| receipt.seq)).is_err() {
                chain.defer(receipt.ok().and_then(Receipt::if_undelivered));
            }
        }
        if self.closing {
            chain.close().await;
        }
        for reply in self.flushes {
            let _ = reply.send(Ok(head.seq));
        }
        Ok(())
    }
}

/// Reports a failing store in the proxy's own log. Every query fails during an outage, so the same
/// error is repeated only once in each [`ERROR_LOG_INTERVAL`].
#[derive(Default)]
struct OutageLog {
    last_error: Option<(String, Instant)>,
}

impl OutageLog {
    fn report(&mut self, result: &anyhow::Result<()>) {
        let Err(cause) = result.as_ref().map_err(store::describe) else {
            if self.last_error.take().is_some() {
                tracing::info!("the store answers again");
            }
            return;
        };
        let is_repeat =
            |(last, at): &(String, Instant)| *last == cause && at.elapsed() < ERROR_LOG_INTERVAL;
        if !self.last_error.as_ref().is_some_and(is_repeat) {
            tracing::error!(cause, "cannot write the audit log");
            self.last_error = Some((cause, Instant::now()));
        }
    }
}
