//! Splits SQL as Trino does. Comments do not nest, `--` also ends at a carriage return, and a
//! backslash is an ordinary character.

use crate::sql::{self, Cursor, Flaw, Kind, Lexeme, after_group, begins};

/// A symbol comes before the shorter symbols that it starts with.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "{-", "-}", "->", "=>", "||", "<=", ">=", "<>", "!=", "(", ")", "[", "]", "{", "}", ",", ";", ".",
    ":", "+", "-", "*", "/", "%", "=", "<", ">", "|", "^", "$",
];
const UNKNOWN: Kind = Kind::Flawed(Flaw::Unknown);

pub fn lexemes(sql: &str) -> Vec<Lexeme<'_>> {
    let mut lexemes = sql::split(sql, scan);
    // In a row pattern, `?` is a quantifier.
    let mut pattern_end = 0;
    for index in 0..lexemes.len() {
        if index >= pattern_end && begins(&lexemes[index..], &["PATTERN", "("]) {
            pattern_end = lexemes.len() - after_group(&lexemes[index + 1..]).len();
        } else if index < pattern_end && lexemes[index].kind == Kind::Placeholder {
            lexemes[index].kind = Kind::Symbol;
        }
    }
    lexemes
}

fn scan(cursor: &mut Cursor, _previous: Option<&Lexeme>) -> Option<Kind> {
    Some(match *cursor.rest() {
        [b' ' | b'\t' | b'\r' | b'\n', ..] => {
            cursor.at += 1;
            return None;
        }
        [b'-', b'-', ..] => {
            cursor.take_while(|byte| !matches!(byte, b'\r' | b'\n'));
            return None;
        }
        [b'/', b'*', ..] => {
            cursor.at += 2;
            return (!cursor.take_through("*/")).then_some(Kind::Flawed(Flaw::Unclosed));
        }
        [b'u' | b'U', b'&', b'\'', ..] => {
            cursor.at += 2;
            cursor.take_quoted(Kind::String, false)
        }
        [b'\'', ..] => cursor.take_quoted(Kind::String, false),
        [b'"', ..] => cursor.take_quoted(Kind::Name, false),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(cursor),
        // Trino folds some other letters into ASCII before it looks for keywords: `ſ` into `S`.
        [0x80..=0xFF, ..] => {
            cursor.take_while(|byte| !byte.is_ascii());
            UNKNOWN
        }
        // Another dialect's placeholder.
        [b'$', b'0'..=b'9', ..] => {
            cursor.at += 2;
            UNKNOWN
        }
        _ if cursor.take("?") => Kind::Placeholder,
        _ if cursor.take_while(is_word_byte) => Kind::Word,
        _ => cursor.take_symbol(SYMBOLS),
    })
}

/// A word that touches a number is refused, because versions differ in where such a number ends.
fn number(cursor: &mut Cursor) -> Kind {
    if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] = cursor.rest() {
        cursor.at += 2;
        cursor.take_while(|byte| byte.is_ascii_hexdigit() || byte == b'_');
    } else {
        let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        cursor.take_while(is_digit);
        if cursor.take(".") {
            cursor.take_while(is_digit);
        }
        cursor.take_exponent();
    }
    if cursor.take_while(is_word_byte) { UNKNOWN } else { Kind::Number }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
