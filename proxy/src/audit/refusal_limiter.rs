//! Refusals that cost their sender nothing are logged one by one up to a rate, and counted beyond
//! it, so that nobody can fill the disk with them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use dq_api::ErrorCode;
use dq_api::audit::Fact;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;

/// For each error code, so that a flood of one kind hides no other.
const SINGLE_RECORDS: Quota = Quota::per_minute(NonZeroU32::new(60).unwrap());

pub struct RefusalLimiter {
    singles: DefaultKeyedRateLimiter<&'static str>,
    counts: Mutex<BTreeMap<ErrorCode, (u64, Timestamp)>>,
}

impl RefusalLimiter {
    pub fn new() -> Self {
        Self { singles: RateLimiter::keyed(SINGLE_RECORDS), counts: Mutex::default() }
    }

    /// Whether this refusal gets a record of its own. If not, it has been counted.
    pub fn allows_record(&self, code: ErrorCode) -> bool {
        let admitted = self.singles.check_key(&code.as_str()).is_ok();
        if !admitted {
            self.count(code);
        }
        admitted
    }

    pub fn count(&self, code: ErrorCode) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.entry(code).or_insert_with(|| (0, Timestamp::now())).0 += 1;
    }

    pub fn take_counts(&self) -> impl Iterator<Item = Fact> + use<> {
        let counts =
            std::mem::take(&mut *self.counts.lock().unwrap_or_else(PoisonError::into_inner));
        counts.into_iter().map(|(error_code, (count, since))| Fact::RefusalsCounted {
            error_code,
            count,
            since,
        })
    }
}
