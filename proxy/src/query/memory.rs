//! A bounded amount of memory that callers share. No caller can hold more than half of it, so one
//! caller who stops reading cannot block the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use dq_api::IssuerName;
use dq_api::audit::Actor;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Entries of callers who hold nothing are removed when the map would have to grow.
type Shares = HashMap<(IssuerName, String), Weak<Semaphore>>;

#[derive(Debug)]
pub struct MemoryPool {
    share_bytes: usize,
    total: Arc<Semaphore>,
    shares: Mutex<Shares>,
}

/// One caller's access to a [`MemoryPool`].
#[derive(Debug, Clone)]
pub struct MemoryShare {
    bytes: usize,
    own: Arc<Semaphore>,
    total: Arc<Semaphore>,
}

/// Memory that counts against a caller's share until this value is dropped.
#[derive(Debug)]
pub struct Reservation {
    own: Option<OwnedSemaphorePermit>,
    _total: Option<OwnedSemaphorePermit>,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.own.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }
}

impl MemoryPool {
    /// A pool of twice `share_bytes`.
    pub fn with_shares_of(share_bytes: usize) -> Self {
        let total = Arc::new(Semaphore::new(2 * share_bytes));
        Self { share_bytes, total, shares: Mutex::default() }
    }

    pub fn share_of(&self, caller: &Actor) -> MemoryShare {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        if shares.len() == shares.capacity() {
            shares.retain(|_, share| share.strong_count() > 0);
        }
        let entry = shares.entry((caller.issuer.clone(), caller.subject.clone())).or_default();
        let own = entry.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(self.share_bytes)));
        *entry = Arc::downgrade(&own);
        MemoryShare { bytes: self.share_bytes, own, total: Arc::clone(&self.total) }
    }
}

impl MemoryShare {
    /// Waits until `bytes` are free, first in the caller's share and then in the pool. In that
    /// order, a caller who is over their share never stands in the queue that others wait in.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let bytes = u32::try_from(bytes.min(self.bytes)).unwrap_or(u32::MAX);
        let own = Arc::clone(&self.own).acquire_many_owned(bytes).await.ok();
        let total = Arc::clone(&self.total).acquire_many_owned(bytes).await.ok();
        Reservation { own, _total: total }
    }
}
