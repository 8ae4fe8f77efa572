//! `[limits]`, and a role's own table of the same keys.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use super::{Checked, ensure};

/// This limit keeps every deadline far from overflow, and within what the databases accept.
const MAX_TIMEOUT: Duration = Duration::from_hours(24);
const MAX_CONNECTIONS: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    pub timeout: Duration,
    pub export_timeout: Duration,
    pub max_rows: u64,
    /// 0 forbids exports.
    pub max_export_rows: u64,
    pub max_concurrent: usize,
    /// 0 is no limit.
    pub queries_per_minute: u32,
    pub pool_size: usize,
    /// In the units of the source's planner.
    pub max_cost: Option<f64>,
    /// What one caller may receive from the role in a UTC day.
    pub rows_per_day: Option<u64>,
    pub bytes_per_day: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            export_timeout: Duration::from_mins(10),
            max_rows: 10_000,
            max_export_rows: 10_000_000,
            max_concurrent: 4,
            queries_per_minute: 600,
            pool_size: 8,
            max_cost: None,
            rows_per_day: None,
            bytes_per_day: None,
        }
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overrides {
    #[serde(with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    export_timeout: Option<Duration>,
    max_rows: Option<u64>,
    max_export_rows: Option<u64>,
    max_concurrent: Option<usize>,
    queries_per_minute: Option<u32>,
    pool_size: Option<usize>,
    pub(super) max_cost: Option<f64>,
    rows_per_day: Option<u64>,
    bytes_per_day: Option<ByteSize>,
}

pub(super) fn check_timeout(key: &str, time: Duration) -> Checked {
    let allowed = Duration::from_millis(1)..=MAX_TIMEOUT;
    ensure(allowed.contains(&time), key, "must be between 1ms and 24h")
}

impl Overrides {
    pub(super) fn over(&self, base: Limits) -> Checked<Limits> {
        let limits = Limits {
            timeout: self.timeout.unwrap_or(base.timeout),
            export_timeout: self.export_timeout.unwrap_or(base.export_timeout),
            max_rows: self.max_rows.unwrap_or(base.max_rows),
            max_export_rows: self.max_export_rows.unwrap_or(base.max_export_rows),
            max_concurrent: self.max_concurrent.unwrap_or(base.max_concurrent),
            queries_per_minute: self.queries_per_minute.unwrap_or(base.queries_per_minute),
            pool_size: self.pool_size.unwrap_or(base.pool_size),
            max_cost: self.max_cost.or(base.max_cost),
            rows_per_day: self.rows_per_day.or(base.rows_per_day),
            bytes_per_day: self.bytes_per_day.map(|size| size.as_u64()).or(base.bytes_per_day),
        };
        check_timeout("timeout", limits.timeout)?;
        check_timeout("export_timeout", limits.export_timeout)?;
        for (key, count) in
            [("max_concurrent", limits.max_concurrent), ("pool_size", limits.pool_size)]
        {
            ensure((1..=MAX_CONNECTIONS).contains(&count), key, "must be between 1 and 10000")?;
        }
        ensure(limits.max_rows > 0, "max_rows", "must be at least 1")?;
        ensure(limits.max_cost.is_none_or(|cost| cost > 0.0), "max_cost", "must be above 0")?;
        // For other limits 0 means "none" or "no limit", so here it could be misread.
        for (key, budget) in
            [("rows_per_day", limits.rows_per_day), ("bytes_per_day", limits.bytes_per_day)]
        {
            ensure(budget != Some(0), key, "must be at least 1; for no limit, leave it out")?;
        }
        Ok(limits)
    }
}
