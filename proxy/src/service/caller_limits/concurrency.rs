//! One caller's running and waiting queries. A semaphore would not do here, because a reload can
//! lower the limit below the number of queries that are running.

use std::time::Duration;

use tokio::sync::watch;

use super::Changes;

const WAITING_PER_RUNNING: usize = 4;
const WAIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A query may run once fewer than its limit of the queries ahead of it count against that limit.
#[derive(Clone, Default)]
pub struct Queue(watch::Sender<Entries>);

#[derive(Default)]
struct Entries {
    next_id: u64,
    /// In order of arrival.
    list: Vec<Entry>,
}

struct Entry {
    id: u64,
    /// The limit that the query arrived under, and those that reloads have since put in its place.
    limits: Vec<usize>,
}

/// A query's entry in its caller's queue. Dropping it lets the next query run.
pub struct ConcurrencyPermit {
    queue: Queue,
    id: u64,
}

impl Entries {
    fn ahead_of(&self, id: u64, max: usize) -> usize {
        self.list.iter().take_while(|it| it.id < id).filter(|it| it.limits.contains(&max)).count()
    }
}

impl Queue {
    /// Gives `None` if too many queries are already waiting, or if the wait times out.
    pub async fn acquire(self, max: usize) -> Option<ConcurrencyPermit> {
        let (mut id, mut ahead) = (0, 0);
        // A new entry lets no other run, so the waiting queries are not notified.
        self.0.send_if_modified(|entries| {
            (id, ahead) = (entries.next_id, entries.ahead_of(entries.next_id, max));
            entries.next_id += 1;
            entries.list.push(Entry { id, limits: vec![max] });
            false
        });
        let mut entries = self.0.subscribe();
        let permit = ConcurrencyPermit { queue: self, id };
        if ahead >= max * (1 + WAITING_PER_RUNNING) {
            return None;
        }
        let may_run = entries.wait_for(|entries| entries.ahead_of(id, max) < max);
        let in_time = tokio::time::timeout(WAIT_TIMEOUT, may_run).await.is_ok();
        in_time.then_some(permit)
    }

    /// Makes each query that counts against an old limit count against the new limit too.
    pub fn carry_over(&self, changes: &Changes<usize>) {
        self.0.send_modify(|entries| {
            for Entry { limits, .. } in &mut entries.list {
                let added = changes
                    .iter()
                    .filter(|(old, new)| limits.contains(old) && !limits.contains(new));
                limits.extend(Vec::from_iter(added.map(|(_, new)| new)));
            }
        });
    }

    /// Whether no query is running, waiting, or about to join the queue.
    pub fn is_idle(&self) -> bool {
        self.0.sender_count() == 1
    }
}

impl Drop for ConcurrencyPermit {
    fn drop(&mut self) {
        self.queue.0.send_modify(|entries| entries.list.retain(|entry| entry.id != self.id));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn running_queries_count_against_a_lowered_limit() {
        let queue = Queue::default();
        let mut running = Vec::from_iter((0..3).map(|_| queue.clone().acquire(3).now_or_never()));
        queue.carry_over(&[(3, 2)].into());
        let mut next = Box::pin(queue.clone().acquire(2));
        for _ in 0..2 {
            assert!((&mut next).now_or_never().is_none());
            drop(running.remove(0).unwrap().unwrap());
        }
        assert!(next.now_or_never().unwrap().is_some());
        assert!(!queue.is_idle());
        running.clear();
        assert!(queue.is_idle());
    }

    #[tokio::test]
    async fn waiting_queries_run_in_order_and_their_number_is_bounded() {
        let queue = Queue::default();
        let running = queue.clone().acquire(1).await;
        let mut waiting = Vec::from_iter((0..4).map(|_| Box::pin(queue.clone().acquire(1))));
        assert!(waiting.iter_mut().all(|query| query.now_or_never().is_none()));
        assert!(queue.clone().acquire(1).now_or_never().unwrap().is_none());
        drop(running);
        assert!((&mut waiting[1]).now_or_never().is_none());
        assert!((&mut waiting[0]).now_or_never().unwrap().is_some());
    }
}
