//! One caller's rate limits, as leaky buckets. A rate-limiting crate would not do here, because a
//! bucket's level has to be read when a reload changes its rate.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Changes;

/// A bucket for each rate, in queries per minute. It holds that many queries, and a full one drains
/// in a minute.
#[derive(Default)]
pub struct Rates(BTreeMap<u32, Bucket>);

struct Bucket {
    level: f64,
    measured_at: Instant,
}

impl Rates {
    /// Adds `queries` to the bucket of `rate`. If they do not fit, the error is the number of seconds
    /// after which they will.
    pub fn charge(&mut self, rate: u32, queries: u32, now: Instant) -> Result<(), u32> {
        let level = self.level(rate, now) + f64::from(queries);
        let excess = level - f64::from(rate);
        if excess > 0.0 {
            return Err((excess * 60.0 / f64::from(rate)).ceil() as u32);
        }
        self.0.insert(rate, Bucket { level, measured_at: now });
        Ok(())
    }

    /// Fills the bucket of each new rate to the level of the old rate's, or as far as it goes.
    pub fn carry_over(&mut self, changes: &Changes<u32>, now: Instant) {
        let levels = Vec::from_iter(changes.iter().map(|&(old, new)| (new, self.level(old, now))));
        for (rate, carried) in levels {
            let level = carried.min(f64::from(rate)).max(self.level(rate, now));
            self.0.insert(rate, Bucket { level, measured_at: now });
        }
    }

    pub fn is_idle(&self, now: Instant) -> bool {
        self.0.keys().all(|&rate| self.level(rate, now) == 0.0)
    }

    fn level(&self, rate: u32, now: Instant) -> f64 {
        self.0.get(&rate).map_or(0.0, |bucket| {
            let minutes = now.duration_since(bucket.measured_at).as_secs_f64() / 60.0;
            (bucket.level - minutes * f64::from(rate)).max(0.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_full_bucket_says_when_the_next_query_fits() {
        let (mut rates, start) = (Rates::default(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(rates.charge(4, 4, start), Ok(()));
        assert_eq!(rates.charge(4, 1, start), Err(15));
        assert_eq!(rates.charge(4, 2, after(15)), Err(15));
        assert_eq!(rates.charge(4, 1, after(15)), Ok(()));
        assert!(!rates.is_idle(after(74)) && rates.is_idle(after(75)));
    }

    #[test]
    fn a_changed_rate_keeps_what_was_used() {
        let (mut rates, now) = (Rates::default(), Instant::now());
        rates.charge(10, 8, now).unwrap();
        rates.carry_over(&[(10, 12), (10, 2), (10, 0)].into(), now);
        assert_eq!([rates.charge(12, 4, now), rates.charge(12, 1, now)], [Ok(()), Err(5)]);
        assert_eq!(rates.charge(2, 1, now), Err(30));
        assert_eq!(rates.charge(7, 7, now), Ok(()), "another role's rate is counted apart");
    }
}
