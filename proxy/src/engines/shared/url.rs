//! The parts that the URLs of database servers have in common.

use std::time::Duration;

use anyhow::Context;
use percent_encoding::percent_decode_str;

pub const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Calls `set` with each key and decoded value of a query string. A plus sign is not a space.
pub fn for_each_option(
    query: &str,
    mut set: impl FnMut(&str, &str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    query.split('&').filter(|option| !option.is_empty()).try_for_each(|option| {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        set(key, &decode(value)?).with_context(|| format!("the URL's `{key}`"))
    })
}

pub fn decode(part: &str) -> anyhow::Result<String> {
    let text = percent_decode_str(part).decode_utf8().ok().filter(|text| !text.contains('\0'));
    Ok(text.context("the URL has a bad % escape")?.into())
}

pub fn connect_timeout(value: &str) -> anyhow::Result<Duration> {
    let seconds = value.parse().ok().filter(|seconds| (1..=600).contains(seconds));
    Ok(Duration::from_secs(seconds.context("give 1 to 600 seconds")?))
}
