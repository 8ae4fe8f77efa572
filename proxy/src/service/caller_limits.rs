//! How much of the proxy one caller gets: `queries_per_minute` and `max_concurrent`.
//!
//! A caller's roles share one allowance as far as their limits are equal.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dq_api::{Error, ErrorCode, IssuerName};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::auth::Caller;
use crate::config::Limits;

/// A long query counts as several, so that the rate also bounds what a caller adds to the log.
const BYTES_PER_COUNT: usize = 4096;
const WAITING_PER_RUNNING: usize = 4;
const PATIENCE: Duration = Duration::from_secs(3);

type Who = (IssuerName, String);

pub type ConcurrencyPermit = OwnedSemaphorePermit;

#[derive(Default)]
pub struct CallerLimits {
    rates: Mutex<HashMap<NonZeroU32, DefaultKeyedRateLimiter<Who>>>,
    running: Mutex<HashMap<(Who, usize), Arc<Semaphore>>>,
}

fn who(caller: &Caller) -> Who {
    (caller.issuer().clone(), caller.subject().to_owned())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CallerLimits {
    pub fn charge(&self, caller: &Caller, limits: &Limits, bytes: usize) -> Result<(), Error> {
        let Some(rate) = NonZeroU32::new(limits.queries_per_minute) else { return Ok(()) };
        let counts = u32::try_from(bytes.div_ceil(BYTES_PER_COUNT)).unwrap_or(u32::MAX);
        let counts = NonZeroU32::new(counts).unwrap_or(NonZeroU32::MIN).min(rate);
        let mut rates = lock(&self.rates);
        let limiter =
            rates.entry(rate).or_insert_with(|| RateLimiter::keyed(Quota::per_minute(rate)));
        let Ok(Err(not_yet)) = limiter.check_key_n(&who(caller), counts) else { return Ok(()) };
        let wait = not_yet.wait_time_from(limiter.clock().now());
        let seconds = u32::try_from(wait.as_secs() + 1).unwrap_or(u32::MAX);
        let error = ErrorCode::Busy
            .because(format!("this login is over its {rate} queries a minute"))
            .with_hint(format!("try again in {seconds} s"));
        Err(Error { retry_after: Some(seconds), ..error })
    }

    /// Waits briefly for one of the caller's running queries to end, if it must.
    pub async fn take(&self, caller: &Caller, limits: &Limits) -> Result<ConcurrencyPermit, Error> {
        // One caller never holds a whole pool.
        let most = limits.max_concurrent.min(limits.pool_size.saturating_sub(1)).max(1);
        let turns = Arc::clone(
            lock(&self.running)
                .entry((who(caller), most))
                .or_insert_with(|| Arc::new(Semaphore::new(most))),
        );
        // Each query that runs or waits holds a reference, and so does the map.
        let may_wait = Arc::strong_count(&turns) - 1 <= most * (1 + WAITING_PER_RUNNING);
        if may_wait
            && let Ok(Ok(turn)) = tokio::time::timeout(PATIENCE, turns.acquire_owned()).await
        {
            return Ok(turn);
        }
        Err(ErrorCode::Busy
            .because(format!("this login already has as many queries running as it may, {most}"))
            .with_hint("try again when one of them has ended"))
    }

    pub fn forget_idle_callers(&self) {
        lock(&self.running).retain(|_, turns| Arc::strong_count(turns) > 1);
        lock(&self.rates).values().for_each(DefaultKeyedRateLimiter::retain_recent);
    }
}
