//! The one task that writes. It commits whatever is waiting in one transaction, so that the cost
//! of reaching the disk is shared.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use super::AppendError;
use super::chain::Chain;
use super::entry::Entry;
use super::refusal_limiter::RefusalLimiter;
use crate::store;
use crate::telemetry::time_commit;

/// How long an outcome waits for another commit to ride on.
const LINGER: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const COUNT_INTERVAL: Duration = Duration::from_secs(10);
const HEAD_INTERVAL: Duration = Duration::from_mins(1);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
const MOST_ORDERS: usize = 512;
/// Of callers' text. A few large queries must not make a commit too slow for everyone in it.
const MOST_BYTES: usize = 2 << 20;

/// Gets the number of the record, or of the head for an order that adds none.
pub type Reply = oneshot::Sender<Result<u64, AppendError>>;

pub enum WriteRequest {
    Append(Box<Entry>, Reply),
    /// Nobody waits for it, and it is kept until it is written.
    Defer(Box<Entry>),
    Flush(Reply),
    Close(Reply),
}

pub async fn run(
    mut chain: Chain,
    mut inbox: mpsc::UnboundedReceiver<WriteRequest>,
    refusals: Arc<RefusalLimiter>,
) {
    let every = |period| {
        let mut ticks = interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks
    };
    let (mut counts, mut heads) = (every(COUNT_INTERVAL), every(HEAD_INTERVAL));
    let (mut due, mut outage) = (None::<Instant>, Outage::default());
    loop {
        let mut orders = Vec::new();
        tokio::select! {
            first = inbox.recv() => match first {
                Some(first) => orders = with_those_waiting(first, &mut inbox),
                None => return,
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            _ = counts.tick() => chain.defer(refusals.take_counts()),
            _ = heads.tick() => chain.log_head(),
        }
        let batch = Batch::sort(orders, &mut chain, &refusals);
        if batch.is_awaited() || due.is_some_and(|due| due <= Instant::now()) {
            let result = batch.commit(&mut chain).await;
            outage.note(&result);
            due =
                (result.is_err() && chain.has_deferred()).then(|| Instant::now() + RETRY_INTERVAL);
        }
        if chain.has_deferred() {
            due.get_or_insert_with(|| Instant::now() + LINGER);
        }
    }
}

fn with_those_waiting(
    first: WriteRequest,
    inbox: &mut mpsc::UnboundedReceiver<WriteRequest>,
) -> Vec<WriteRequest> {
    let (mut orders, mut bytes, mut next) = (Vec::new(), 0, Some(first));
    while let Some(order) = next {
        if let WriteRequest::Append(entry, _) = &order {
            bytes += entry.size();
        }
        orders.push(order);
        let has_room = orders.len() < MOST_ORDERS && bytes < MOST_BYTES;
        next = has_room.then(|| inbox.try_recv().ok()).flatten();
    }
    orders
}

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    /// One for each of `entries`.
    replies: Vec<Reply>,
    flushes: Vec<Reply>,
    closing: bool,
}

impl Batch {
    fn sort(orders: Vec<WriteRequest>, chain: &mut Chain, refusals: &RefusalLimiter) -> Self {
        let mut batch = Self::default();
        for order in orders {
            match order {
                // Its caller was already told that nothing was done.
                WriteRequest::Append(_, reply) if reply.is_closed() => {}
                WriteRequest::Append(entry, reply) => {
                    batch.entries.push(*entry);
                    batch.replies.push(reply);
                }
                WriteRequest::Defer(entry) => chain.defer([entry.fact]),
                WriteRequest::Flush(reply) => batch.flushes.push(reply),
                WriteRequest::Close(reply) => {
                    chain.defer(refusals.take_counts());
                    batch.flushes.push(reply);
                    batch.closing = true;
                }
            }
        }
        batch
    }

    fn is_awaited(&self) -> bool {
        !self.replies.is_empty() || !self.flushes.is_empty()
    }

    /// On failure every reply is dropped, which its caller reads as a failed store.
    async fn commit(self, chain: &mut Chain) -> anyhow::Result<()> {
        let (head, placed) = time_commit(chain.extend(&self.entries)).await?;
        for (reply, placed) in self.replies.into_iter().zip(placed) {
            if reply.send(placed.as_ref().map(|it| it.seq).ok_or(AppendError::Stale)).is_err() {
                chain.defer(placed.and_then(|it| it.never_ran()));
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

/// Every query fails during an outage, and a line for each would bury the operator's log.
#[derive(Default)]
struct Outage {
    last_complaint: Option<(String, Instant)>,
}

impl Outage {
    fn note(&mut self, result: &anyhow::Result<()>) {
        let Err(cause) = result.as_ref().map_err(store::describe) else {
            if self.last_complaint.take().is_some() {
                tracing::info!("the store answers again");
            }
            return;
        };
        let is_repeat =
            |(last, at): &(String, Instant)| *last == cause && at.elapsed() < COMPLAINT_INTERVAL;
        if !self.last_complaint.as_ref().is_some_and(is_repeat) {
            tracing::error!(cause, "cannot write the audit log");
            self.last_complaint = Some((cause, Instant::now()));
        }
    }
}
