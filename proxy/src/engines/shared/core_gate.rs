//! Keeps a burst of short queries from all running at once on a server that shares dq's cores.
//!
//! One commit of the log releases many queries together. If each took a connection at once, more
//! server processes than there are cores would evict each other from the processor's caches. The
//! same queries finish sooner on a few connections, one after another.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const QUERIES_PER_CORE: usize = 3;
/// After this time the queries ahead are not short ones, so a query passes without a permit.
const MAX_WAIT: Duration = Duration::from_millis(5);

pub struct CoreGate(Arc<Semaphore>);

impl CoreGate {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Semaphore::new(QUERIES_PER_CORE * cores)))
    }

    pub async fn pass(&self) -> Option<OwnedSemaphorePermit> {
        timeout(MAX_WAIT, Arc::clone(&self.0).acquire_owned()).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn long_queries_delay_the_next_one_but_never_stop_it() {
        let gate = CoreGate::new();
        let running = join_all((0..gate.0.available_permits()).map(|_| gate.pass())).await;
        assert!(running.iter().all(Option::is_some));
        assert!(gate.pass().await.is_none());
        drop(running);
        assert!(gate.pass().await.is_some());
    }
}
