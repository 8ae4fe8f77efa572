//! Helpers for text that users wrote: decoding files, displaying it safely, and correcting typos.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("line {line} is not valid UTF-8; save the file as UTF-8")]
    NotUtf8 { line: usize },
    #[error("it is not valid UTF-16; save the file as UTF-8")]
    NotUtf16,
}

/// Reads UTF-8 or UTF-16, with or without a byte order mark, as editors and shells on Windows save it.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7F, 0, _, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, 0, _, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<String, DecodeError> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let valid = bytes.iter().take(error.valid_up_to());
        DecodeError::NotUtf8 { line: 1 + valid.filter(|byte| **byte == b'\n').count() }
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err(DecodeError::NotUtf16);
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .map_err(|_| DecodeError::NotUtf16)
}

/// The longest start of `text` that fits in `max_bytes` and ends on a character boundary.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// `text`, or its first `max_bytes` and an ellipsis.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("{}…", prefix(text, max_bytes)))
    }
}

/// The start of `sql` on one line. A line break after `--` or `#` is shown as `↵`, because the next
/// line would otherwise seem to be part of a comment.
pub fn sql_preview(sql: &str, max_bytes: usize) -> String {
    let lines = sql.trim().split_inclusive(['\n', '\r']);
    let words = lines.flat_map(|line| {
        let ends_comment =
            line.ends_with(['\n', '\r']) && (line.contains("--") || line.contains('#'));
        line.split_whitespace().chain(ends_comment.then_some("↵"))
    });
    shorten(&words.take(max_bytes).collect::<Vec<_>>().join(" "), max_bytes).into_owned()
}

/// Whether this character can send a command to a terminal, reorder text, or break a line.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Whether this character cannot be seen. Text copied from a page or a terminal often includes such
/// characters, which then become part of a name.
pub fn is_invisible(character: char) -> bool {
    character.is_whitespace()
        || is_control(character)
        || matches!(character, '\u{200B}'..='\u{200F}' | '\u{FEFF}')
}

/// Escapes each control character, such as `\n` or `\u{1b}`, so that the text is one line and is
/// safe to print to a terminal.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// Explains the error at `span` of a TOML file. It names mistakes that come from pasting, such as
/// curly quotes, which the parser's own `message` would not reveal.
pub fn explain_toml_error(message: &str, text: &str, span: Option<Range<usize>>) -> String {
    // The parser can take such a character for a value, and point at what follows it.
    let is_blank = |it: char| it != '\n' && is_invisible(it);
    let before = span.and_then(|span| text.get(..span.start));
    let from = before.map_or("", |before| &text[before.trim_end_matches(is_blank).len()..]);
    let before_any_string = from.split(['\n', '"', '\'', '#']).next().unwrap_or_default();
    let is_pasted = |it: char| !it.is_ascii() && (is_invisible(it) || "“”‘’".contains(it));
    match before_any_string.chars().find(|it| is_pasted(*it)) {
        Some(blank) if is_invisible(blank) => {
            format!("replace the invisible {} with a space", blank.escape_unicode())
        }
        Some(quote) => format!("replace the curly quote {quote} with a straight one"),
        None if text.trim_start().starts_with("```") => "remove the Markdown code fence".into(),
        None => escape_controls(&message.trim_end().replace("unknown field", "unknown key")).into(),
    }
}

/// The names that `typed` is most likely a misspelling of, best first. Letter case, quotes and word
/// separators are ignored, so `InvoiceLine` finds `invoice_line`.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const MAX_SUGGESTIONS: usize = 3;
    const MAX_NAME_BYTES: usize = 128;
    let letters = |name: &str| -> String {
        let kept = prefix(name, MAX_NAME_BYTES).chars().filter(|c| c.is_alphanumeric());
        kept.flat_map(char::to_lowercase).collect()
    };
    let typed = letters(typed);
    let length = typed.chars().count();
    let allowed = (length / 3).max(1);
    let mut ranked: Vec<(usize, &str)> = names
        .into_iter()
        .filter_map(|name| {
            let other = letters(name);
            let other_length = other.chars().count();
            // The distance is at least the difference in length, and is slow to compute.
            let distance = match length.abs_diff(other_length) {
                apart if apart > allowed => apart,
                _ => strsim::osa_distance(&typed, &other),
            };
            let overlaps =
                length.min(other_length) >= 3 && (other.contains(&typed) || typed.contains(&other));
            let close = distance <= allowed && distance < length;
            (close || overlaps).then_some((distance.min(allowed + 1), name))
        })
        .collect();
    ranked.sort_unstable();
    ranked.dedup();
    let best = ranked.first().map(|(distance, _)| *distance);
    let tied = ranked.into_iter().take_while(|(distance, _)| Some(*distance) == best);
    tied.take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_reads_the_same() {
        let text = "SELECT 'é😀'";
        let marked = format!("\u{FEFF}{text}");
        assert_eq!(decode(marked.as_bytes()).unwrap(), text);
        for saved in [text, &marked] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = saved.encode_utf16().flat_map(order).collect();
                assert_eq!(decode(&bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert_eq!(decode(b"one\ncaf\xE9"), Err(DecodeError::NotUtf8 { line: 2 }));
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(escape_controls("a\n\x1b[2J\u{202E}é"), "a\\n\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn near_misses_are_found_and_unrelated_names_are_not() {
        let names = ["name", "artist", "invoice_line", "invoice", "id"];
        assert_eq!(nearest("nme", names), ["name"]);
        assert_eq!(nearest("artists_", names), ["artist"]);
        assert_eq!(nearest("\"InvoiceLine\"", names), ["invoice_line"]);
        assert!(nearest("salary", names).is_empty());
        assert!(nearest("x", names).is_empty());
    }
}
