//! Splits SQL into the same tokens as SQLite does.

use crate::sql::{Cursor, Flaw, Kind, Lexeme, is_name_byte};

/// A symbol comes before any shorter symbol that it starts with.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "->>", "->", "||", "<<", ">>", "<=", ">=", "<>", "!=", "==", "(", ")", ",", ";", ".", "+", "-",
    "*", "/", "%", "=", "<", ">", "&", "|", "~",
];

pub fn scan(cursor: &mut Cursor, _previous: Option<&Lexeme>) -> Option<Kind> {
    Some(match *cursor.rest() {
        [byte, ..] if byte.is_ascii_whitespace() => {
            cursor.take_while(is_space);
            return None;
        }
        [0xEF, 0xBB, 0xBF, ..] => {
            cursor.take("\u{FEFF}");
            return None;
        }
        [b'-', b'-', ..] => {
            cursor.take_through("\n");
            return None;
        }
        [b'/', b'*', _, ..] => {
            cursor.take("/*");
            cursor.take_through("*/");
            return None;
        }
        [b'\'', ..] => cursor.take_quoted(Kind::String, false),
        [b'"' | b'`', ..] => cursor.take_quoted(Kind::Name, false),
        [b'[', ..] => closed(cursor.take_through("]"), Kind::Name),
        [b'x' | b'X', b'\'', ..] => {
            cursor.at += 2;
            closed(cursor.take_through("'"), Kind::Number)
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(cursor),
        [b'?', ..] => {
            cursor.at += 1;
            cursor.take_while(|byte| byte.is_ascii_digit());
            Kind::Placeholder
        }
        [b':', b':', ..] => {
            cursor.at += 2;
            Kind::Flawed(Flaw::Unknown)
        }
        [b':' | b'@' | b'$', ..] => {
            cursor.at += 1;
            let named = cursor.take_while(is_name_byte);
            // SQLite reads Tcl's `$a::b(c)` as one placeholder, even if it contains quotes.
            let plain = named && !matches!(cursor.rest(), [b'(' | b':', ..]);
            if plain { Kind::Placeholder } else { Kind::Flawed(Flaw::Unknown) }
        }
        _ if cursor.take_while(is_name_byte) => Kind::Word,
        _ => cursor.take_symbol(SYMBOLS),
    })
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

fn closed(is_closed: bool, kind: Kind) -> Kind {
    if is_closed { kind } else { Kind::Flawed(Flaw::Unclosed) }
}

fn number(cursor: &mut Cursor) -> Kind {
    let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
    if cursor.take("0x") || cursor.take("0X") {
        cursor.take_while(|byte| byte.is_ascii_hexdigit() || byte == b'_');
    } else {
        cursor.take_while(is_digit);
        cursor.take(".");
        cursor.take_while(is_digit);
        cursor.take_exponent();
        cursor.take_while(is_digit);
    }
    if cursor.take_while(is_name_byte) { Kind::Flawed(Flaw::Unknown) } else { Kind::Number }
}
