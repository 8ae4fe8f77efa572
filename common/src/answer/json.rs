//! JSON and JSON lines. The text is not parsed and printed again, so that its layout, the order of
//! its keys and the digits of its numbers stay as they are.

use serde::de::IgnoredAny;

use super::Rewriter;
use crate::output::json_text;

/// Whether `text` is JSON, or starts as JSON does and was cut short or annotated.
pub fn is_json(text: &str) -> bool {
    let start: String = text.chars().filter(|it| !it.is_whitespace()).take(3).collect();
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    ["{\"", "[{\""].iter().any(|it| start.starts_with(it))
        || (start.starts_with(['[', '{', '"']) && documents.all(|it| it.is_ok()))
}

pub fn rewrite(rewriter: &mut Rewriter<'_, '_>, text: &str) -> String {
    let (mut out, mut rest, mut in_string) = (String::with_capacity(text.len()), text, false);
    while !rest.is_empty() {
        let (run, after) = rest.split_at(rest.find(['"', '\\', '\n']).unwrap_or(rest.len()));
        out += &if in_string { rewriter.replace(run, quote) } else { rewriter.plain(run) };
        // An escape is copied whole, so that the `n` of `\n` is not read as part of a pseudonym.
        let length = match after.as_bytes() {
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        let (mark, after) = after.split_at(after.floor_char_boundary(length));
        in_string = mark != "\n" && in_string != (mark == "\"");
        out += mark;
        rest = after;
    }
    out
}

fn quote(_before: &str, value: &str) -> String {
    let string = json_text(&value).unwrap_or_default();
    string.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or_default().into()
}
