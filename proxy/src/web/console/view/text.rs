//! Formats text, times and numbers for a page.

use std::fmt::Display;

use dq_api::text::{escape_controls, is_control};
use jiff::Timestamp;
use maud::{Markup, html};

/// Renders untrusted text on one line. Control characters are escaped, so the text cannot change
/// its own direction or that of the text around it.
pub fn plain(text: impl Display) -> Markup {
    html! { bdi { (escape_controls(&text.to_string())) } }
}

/// Renders untrusted text with its line breaks and tabs. Other control characters are escaped and
/// highlighted.
pub fn lines(text: &str) -> Markup {
    let is_hidden = |it: char| is_control(it) && it != '\n' && it != '\t';
    let text = text.replace("\r\n", "\n");
    html! {
        @for piece in text.split_inclusive(is_hidden) {
            @let shown = piece.trim_end_matches(is_hidden);
            (shown)
            @if shown.len() < piece.len() { mark { (escape_controls(&piece[shown.len()..])) } }
        }
    }
}

/// Renders a message, with the parts between backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = escape_controls(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (at, piece) in text.split(|it| it == '`' && is_paired).enumerate() {
            @if at % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// Renders a time in UTC, to the second.
pub fn time(at: Timestamp) -> Markup {
    html! { time datetime=(format!("{at:.0}")) { (at.strftime("%Y-%m-%d %H:%M:%S")) } }
}

pub fn number(value: impl TryInto<u64>) -> String {
    let digits = value.try_into().unwrap_or(u64::MAX).to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A number with its noun, such as `1 query` or `1,200 queries`.
pub fn count(value: impl TryInto<u64> + Copy, one: &str, many: &str) -> String {
    format!("{} {}", number(value), noun(value, one, many))
}

pub fn noun<'a>(count: impl TryInto<u64>, one: &'a str, many: &'a str) -> &'a str {
    if count.try_into().is_ok_and(|count| count == 1) { one } else { many }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_control_characters_are_shown_and_not_obeyed() {
        assert_eq!(
            lines("<b>\r\n\ta\u{202E}\r--").into_string(),
            "&lt;b&gt;\n\ta<mark>\\u{202e}</mark><mark>\\r</mark>--"
        );
        assert_eq!(prose("set `<a>` now").into_string(), "set <code>&lt;a&gt;</code> now");
        assert_eq!(prose("a ` b").into_string(), "a ` b");
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 1_234_567].map(number), ["0", "999", "1,000", "1,234,567"]);
    }
}
