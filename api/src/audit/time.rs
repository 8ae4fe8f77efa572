//! The ways to write a time in a filter.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// Parses a timestamp, or a date (with or without a time) in UTC.
pub fn parse_instant(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// Parses anything that [`parse_instant`] accepts, or an age such as `1h` or `7d`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(humantime::parse_duration(text).ok()?).ok();
    parse_instant(text).or_else(ago).ok_or_else(|| {
        "give an age (1h, 7d), a date (2026-03-01) or a timestamp (2026-03-01T09:00:00Z)".into()
    })
}
