//! Reduces a name as it is written to the name that the server looks up.

use dq_api::text::prefix;
use squawk_parser::SyntaxKind;

use super::tree::Tree;

/// The server silently cuts a longer name.
pub const MAX_NAME_BYTES: usize = 63;

/// The name that starts at token `index`, unless its escapes are malformed.
pub fn resolve(tree: &Tree, index: usize) -> Option<String> {
    let written = tree.text_at(index);
    let mut name = match written.split_once('"') {
        None => written.to_ascii_lowercase(),
        Some((mark, rest)) => {
            let inner = rest.strip_suffix('"')?.replace("\"\"", "\"");
            if mark.is_empty() { inner } else { unescape(&inner, escape_after(tree, index)?)? }
        }
    };
    name.truncate(prefix(&name, MAX_NAME_BYTES).len());
    Some(name)
}

fn escape_after(tree: &Tree, index: usize) -> Option<char> {
    if tree.kind_at(index + 1) != SyntaxKind::UESCAPE_KW {
        return Some('\\');
    }
    match tree.text_at(index + 2).as_bytes() {
        [b'\'', escape, b'\''] => Some(char::from(*escape)),
        _ => None,
    }
}

/// Reads the inside of `U&"…"`. It goes through UTF-16 because two escapes can be a surrogate pair.
fn unescape(text: &str, escape: char) -> Option<String> {
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once(escape) {
        units.extend(plain.encode_utf16());
        let (code, after) = if let Some(after) = escaped.strip_prefix(escape) {
            (u32::from(escape), after)
        } else {
            let (digits, after) = match escaped.strip_prefix('+') {
                Some(long) => long.split_at_checked(6)?,
                None => escaped.split_at_checked(4)?,
            };
            (u32::from_str_radix(digits, 16).ok()?, after)
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
        rest = after;
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).ok()
}
