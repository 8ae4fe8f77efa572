//! Limits how many records cheap refusals, such as invalid tokens, can add to the log. Up to a rate
//! each refusal gets a record. Beyond it they are only counted, so that nobody can fill the disk.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use dq_api::ErrorCode;
use dq_api::audit::Fact;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;

use super::entry::Entry;

/// The rate applies to each error code separately, so that a flood of one kind of refusal does not
/// hide the other kinds.
const RECORD_RATE: Quota = Quota::per_minute(NonZeroU32::new(60).unwrap());

pub struct RefusalLimiter {
    records: DefaultKeyedRateLimiter<&'static str>,
    /// For each code: how many refusals got no record, and the time of the first.
    counts: Mutex<BTreeMap<ErrorCode, (u64, Timestamp)>>,
}

impl RefusalLimiter {
    pub fn new() -> Self {
        Self { records: RateLimiter::keyed(RECORD_RATE), counts: Mutex::default() }
    }

    /// Whether this refusal may have a record of its own. If not, this call counts it.
    pub fn allows_record(&self, code: ErrorCode) -> bool {
        let allowed = self.records.check_key(&code.as_str()).is_ok();
        if !allowed {
            self.count(code);
        }
        allowed
    }

    pub fn count(&self, code: ErrorCode) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.entry(code).or_insert_with(|| (0, Timestamp::now())).0 += 1;
    }

    /// Returns the counts as entries, and resets them.
    pub fn take_counts(&self) -> impl Iterator<Item = Entry> + use<> {
        let counts =
            std::mem::take(&mut *self.counts.lock().unwrap_or_else(PoisonError::into_inner));
        counts.into_iter().map(|(error_code, (count, since))| {
            Entry::new(Fact::RefusalsCounted { error_code, count, since })
        })
    }
}
