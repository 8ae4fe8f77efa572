//! Parses the parts of a mapping that admins type, in `dqctl` and in the console.

use jiff::Timestamp;
use serde_json::Value;

use crate::audit::parse_instant;

/// When a mapping ends, or `None` if it never does.
#[derive(Debug, Clone, Copy)]
pub struct Expiry(pub Option<Timestamp>);

/// Parses an expiry: a duration from now, a date, a timestamp or `never`.
pub fn parse_expiry(text: &str) -> Result<Expiry, String> {
    if text.eq_ignore_ascii_case("never") {
        return Ok(Expiry(None));
    }
    let now = Timestamp::now();
    let from_now = || {
        let whole_second = Timestamp::from_second(now.as_second() + 1).ok()?;
        whole_second
            .checked_add(humantime::parse_duration(text).ok().filter(|it| !it.is_zero())?)
            .ok()
    };
    match parse_instant(text).or_else(from_now) {
        Some(end) if end > now => Ok(Expiry(Some(end))),
        Some(end) => Err(format!("{end} is in the past")),
        None => {
            Err("give a time (8h, 30d), a date (2027-03-01) or a timestamp (2027-03-01T18:00:00Z)"
                .into())
        }
    }
}

/// Parses groups in the list that a refusal prints. It gives `None` for text that is no such list.
pub fn parse_group_list(text: &str) -> Option<Result<Vec<String>, String>> {
    let list = text.trim().trim_start_matches("groups ");
    let is_list = list.strip_prefix('[')?.trim_start().starts_with(['"', ']']);
    let invalid = |cause| format!("the list of groups is not valid: {cause}");
    is_list.then(|| serde_json::from_str(list).map_err(invalid))
}

/// Parses `NAME=VALUE`. An empty value is refused, since it most often comes from a shell variable
/// that was not set.
pub fn parse_claim(text: &str) -> Result<(String, Value), &'static str> {
    let pair = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    let (name, value) = pair.ok_or("write NAME=VALUE")?;
    if name != name.trim() || value != value.trim() {
        return Err("write NAME=VALUE, with no space at the ends of either");
    }
    Ok((name.into(), serde_json::from_str(value).map_or_else(|_| value.into(), Value::Object)))
}
