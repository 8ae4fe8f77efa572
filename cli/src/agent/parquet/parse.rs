//! Reads the text that databases print for booleans, numbers and bytes.
//!
//! Some databases allow any value in any column, so each function gives `None` for text that it
//! could read only by changing it, such as `007` in a column of numbers.

use dq_common::output::is_number;

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "t" | "true" | "1" => Some(true),
        "f" | "false" | "0" => Some(false),
        _ => None,
    }
}

/// Only an unsigned column may have leading zeros, which come from its `ZEROFILL`.
pub fn integer(text: &str, bits: u8, signed: bool) -> Option<i128> {
    let range = if signed { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
    text.parse().ok().filter(|value| range.contains(value) && (!signed || is_number(text)))
}

pub fn double(text: &str) -> Option<f64> {
    let value: f64 = text.parse().ok()?;
    let is_rounded = text.parse::<i64>().is_ok_and(|whole| i128::from(whole) != value as i128);
    let is_special = matches!(text.trim_start_matches('-'), "NaN" | "Infinity" | "Inf" | "inf");
    (is_special || (is_number(text) && value.is_finite() && !is_rounded)).then_some(value)
}

/// Reads `\x00ff`, `0x00FF` or `X'00FF'`.
pub fn bytes(text: &str) -> Option<Vec<u8>> {
    let quoted = || text.strip_prefix("X'")?.strip_suffix('\'');
    hex::decode(text.strip_prefix("\\x").or(text.strip_prefix("0x")).or_else(quoted)?).ok()
}

pub fn uuid(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.replace('-', "")).ok().filter(|bytes| bytes.len() == 16)
}
