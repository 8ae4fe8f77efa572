//! Keeps the last result of a read from a source, and lets concurrent callers share the next read.

use std::fmt::Display;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use dq_api::Error;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::error::{SessionError, no_answer};
use super::pool::give_up_time;
use crate::query::Deadline;

/// For a read of the facts that a guard needs, however long the query itself may take.
const MAX_READ_TIME: Duration = Duration::from_secs(10);
/// Lets the pool's own error, which names the cause, arrive before the wait is given up.
const GRACE: Duration = Duration::from_millis(20);

pub struct Cache<T> {
    /// The value, and the time at which the read that gave it began.
    latest: RwLock<Option<(Instant, Arc<T>)>>,
    refreshing: Mutex<()>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { latest: RwLock::default(), refreshing: Mutex::default() }
    }
}

impl<T> Cache<T> {
    pub fn get(&self, max_age: Duration) -> Option<Arc<T>> {
        self.get_if(|read_at| read_at.elapsed() < max_age)
    }

    /// Returns a value whose read began after this call. One read runs at a time, and all callers
    /// that wait for it share the next one.
    pub async fn refresh<E>(&self, read: impl Future<Output = Result<T, E>>) -> Result<Arc<T>, E> {
        let called_at = Instant::now();
        let _lock = self.refreshing.lock().await;
        if let Some(shared) = self.get_if(|read_at| read_at > called_at) {
            return Ok(shared);
        }
        // The read is boxed, so that a query which needs none does not carry its large state.
        let (read_at, value) = (Instant::now(), Arc::new(Box::pin(read).await?));
        let mut latest = self.latest.write().unwrap_or_else(PoisonError::into_inner);
        *latest = Some((read_at, Arc::clone(&value)));
        Ok(value)
    }

    /// Like [`Self::refresh`], for a query that must not wait past its `deadline`. `read` is given
    /// the deadline that applies to it.
    pub async fn refresh_by<S: Display, F: Future<Output = Result<T, SessionError<S>>>>(
        &self,
        deadline: Deadline,
        read: impl FnOnce(Deadline) -> F,
    ) -> Result<Arc<T>, Error> {
        // A very short timeout is extended, so that one such query can fill the cache for the next.
        let give_up = give_up_time(deadline).min(Instant::now() + MAX_READ_TIME);
        let deadline = Deadline { timeout: MAX_READ_TIME, at: give_up };
        match timeout_at(give_up + GRACE, self.refresh(read(deadline))).await {
            Ok(read) => {
                read.map_err(|it| it.in_own_statement("dq cannot read the database's catalog"))
            }
            Err(_) => Err(no_answer()),
        }
    }

    /// Drops the value if it is at least `age` old.
    pub fn evict(&self, age: Duration) {
        let mut latest = self.latest.write().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(read_at, _)| read_at.elapsed() >= age);
    }

    fn get_if(&self, is_recent: impl FnOnce(Instant) -> bool) -> Option<Arc<T>> {
        let latest = self.latest.read().unwrap_or_else(PoisonError::into_inner);
        latest.as_ref().filter(|(read_at, _)| is_recent(*read_at)).map(|(_, it)| Arc::clone(it))
    }
}
