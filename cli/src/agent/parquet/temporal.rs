//! Reads ISO dates and times as days or microseconds. A year may have more than four digits, and a
//! value may end in ` BC`.

use jiff::civil::{self, Date};

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const EPOCH: Date = civil::date(1970, 1, 1);
/// The calendar repeats every 400 years.
const DAYS_PER_400_YEARS: i64 = 146_097;

/// Days since 1970.
pub fn date(text: &str) -> Option<i32> {
    let (text, is_bc) = without_era(text);
    days(text, is_bc)?.try_into().ok()
}

/// Microseconds since midnight. Readers refuse `24:00:00`, or take it for the day's start.
pub fn time(text: &str) -> Option<i64> {
    micros(text).filter(|micros| *micros < MICROS_PER_DAY)
}

/// Microseconds since 1970, in UTC if the text has an offset or ends in ` UTC`.
pub fn timestamp(text: &str) -> Option<i64> {
    let (text, is_bc) = without_era(text);
    let (day, clock) = text.trim_end_matches(" UTC").split_once(' ')?;
    let (clock, offset) = match (clock.split_once('+'), clock.split_once('-')) {
        (Some((clock, east)), _) => (clock, micros(east)?),
        (_, Some((clock, west))) => (clock, -micros(west)?),
        _ => (clock, 0),
    };
    days(day, is_bc)?.checked_mul(MICROS_PER_DAY)?.checked_add(time(clock.trim_end())? - offset)
}

fn without_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC").map_or((text, false), |text| (text, true))
}

fn days(text: &str, is_bc: bool) -> Option<i64> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year = i64::from(year.parse::<u32>().ok()?);
    let year = if is_bc { 1 - year } else { year };
    // jiff's years end at 9999, so the date is moved into the first 400.
    let early = Date::new(year.rem_euclid(400) as i16, month.parse().ok()?, day.parse().ok()?);
    let days = early.ok()?.duration_since(EPOCH).as_hours() / 24;
    Some(days + year.div_euclid(400) * DAYS_PER_400_YEARS)
}

/// Reads `HH[:MM[:SS[.ffffff]]]`.
fn micros(text: &str) -> Option<i64> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut seconds = 0;
    for (part, unit) in clock.splitn(3, ':').zip([3600, 60, 1]) {
        seconds += i64::from(part.parse::<u8>().ok()?) * unit;
    }
    let fraction = Some(fraction.trim_end_matches('0')).filter(|digits| digits.len() <= 6)?;
    Some(seconds * MICROS_PER_SECOND + format!("{fraction:0<6}").parse::<i64>().ok()?)
}
