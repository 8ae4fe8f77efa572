//! Enforces the limits on each caller: `queries_per_minute` and `max_concurrent`.
//!
//! Usage is counted for each caller and each value of a limit, so roles with equal limits share one
//! count. When a reload changes a role's limit, the count moves to the new value.

mod concurrency;
mod rate;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use dq_api::{Error, ErrorCode, IssuerName};

pub use self::concurrency::ConcurrencyPermit;
use self::concurrency::Queue;
use self::rate::Rates;
use crate::auth::Caller;
use crate::config::{Config, Limits};

/// A long query counts as several, so that the rate limit also bounds what a caller adds to the log.
const BYTES_PER_QUERY: usize = 4096;

const WHOAMI_PER_MINUTE: u32 = 600;

/// An issuer and a subject.
type CallerId = (IssuerName, String);

/// The values of one limit before and after a reload, as pairs of old and new.
type Changes<T> = BTreeSet<(T, T)>;

#[derive(Default)]
pub struct CallerLimits(Mutex<HashMap<CallerId, Usage>>);

#[derive(Default)]
struct Usage {
    rates: Rates,
    /// Kept apart from `rates`, so that asking about one's limits does not use them up.
    whoami_rates: Rates,
    queue: Queue,
}

impl CallerLimits {
    /// Counts a query of `bytes` against the caller's rate limit, or refuses it.
    pub fn charge(&self, caller: &Caller, limits: &Limits, bytes: usize) -> Result<(), Error> {
        let rate = limits.queries_per_minute;
        if rate == 0 {
            return Ok(());
        }
        let queries = u32::try_from(bytes.div_ceil(BYTES_PER_QUERY)).unwrap_or(u32::MAX);
        let queries = queries.clamp(1, rate);
        let charged = self.with_usage(caller, |it| it.rates.charge(rate, queries, Instant::now()));
        charged.map_err(|seconds| over_rate_limit(&format!("{rate} queries"), seconds))
    }

    pub fn charge_whoami(&self, caller: &Caller) -> Result<(), Error> {
        let (rate, now) = (WHOAMI_PER_MINUTE, Instant::now());
        let charged = self.with_usage(caller, |it| it.whoami_rates.charge(rate, 1, now));
        charged.map_err(|seconds| over_rate_limit(&format!("{rate} whoami calls"), seconds))
    }

    /// Takes a permit to run a query. At the limit, it waits briefly for a running query to end.
    pub async fn take(&self, caller: &Caller, limits: &Limits) -> Result<ConcurrencyPermit, Error> {
        let max = max_running(limits);
        let queue = self.with_usage(caller, |usage| usage.queue.clone());
        queue.acquire(max).await.ok_or_else(|| {
            ErrorCode::Busy
                .because(format!("this login already has as many queries running as it may, {max}"))
                .with_hint("try again when one of them has ended")
        })
    }

    /// Makes what callers have used under the limits of `old` count against those of `new`.
    pub fn carry_over(&self, old: &Config, new: &Config) {
        let rates = changes(old, new, |limits| limits.queries_per_minute);
        let (maxima, now) = (changes(old, new, max_running), Instant::now());
        for usage in self.lock().values_mut() {
            usage.rates.carry_over(&rates, now);
            usage.queue.carry_over(&maxima);
        }
    }

    pub fn forget_idle_callers(&self) {
        let now = Instant::now();
        self.lock().retain(|_, usage| {
            !(usage.rates.is_idle(now) && usage.whoami_rates.is_idle(now) && usage.queue.is_idle())
        });
    }

    fn with_usage<T>(&self, caller: &Caller, action: impl FnOnce(&mut Usage) -> T) -> T {
        let id = (caller.issuer().clone(), caller.subject().to_owned());
        action(self.lock().entry(id).or_default())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<CallerId, Usage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn over_rate_limit(limit: &str, seconds: u32) -> Error {
    let error = ErrorCode::Busy
        .because(format!("this login is over its {limit} a minute"))
        .with_hint(format!("try again in {seconds} s"));
    Error { retry_after: Some(seconds), ..error }
}

/// `max_concurrent`, kept below `pool_size` so that one caller never holds a whole pool.
fn max_running(limits: &Limits) -> usize {
    limits.max_concurrent.min(limits.pool_size.saturating_sub(1)).max(1)
}

/// How `limit` changed for each role that is in both configurations, and for callers with no role.
fn changes<T: Ord>(old: &Config, new: &Config, limit: fn(&Limits) -> T) -> Changes<T> {
    let of_roles = old.roles().filter_map(|before| {
        let (_, after) = new.role(before.source_name, before.name)?;
        Some((&before.role.limits, &after.limits))
    });
    let pairs = of_roles.chain([(&old.limits, &new.limits)]);
    pairs.map(|(old, new)| (limit(old), limit(new))).filter(|(old, new)| old != new).collect()
}
