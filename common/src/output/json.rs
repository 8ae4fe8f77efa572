//! JSON that is safe to print to a terminal, and that still parses to exactly the same value.

use std::io::{self, Write};

use dq_api::text::is_control;
use serde::Serialize;

/// Serializes `value` on one line. It also escapes DEL, the C1 control codes and the text direction
/// marks, which JSON itself leaves unescaped.
pub fn json_text(value: &impl Serialize) -> io::Result<String> {
    let text = serde_json::to_string(value)?;
    if !text.contains(is_control) {
        return Ok(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", json_text(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_code_is_left_and_none_is_lost() {
        let text = "\x1b[2J\x7f\u{9b}\u{202e}\\\u{85}é\n";
        let json = json_text(&text).unwrap();
        assert!(!json.contains(is_control), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
