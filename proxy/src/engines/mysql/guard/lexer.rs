//! Splits SQL exactly as MySQL and MariaDB do, given UTF-8 and the `sql_mode` that the engine sets.

use crate::sql::{Cursor, Flaw, Kind, Lexeme, is_name_byte};

/// A symbol comes before the shorter symbols that it starts with.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "<=>", "->>", "->", ":=", "||", "&&", "<<", ">>", "<=", ">=", "<>", "!=", "(", ")", "{", "}", ",",
    ";", ".", "+", "-", "*", "/", "%", "=", "<", ">", "&", "|", "^", "~", "!",
];

pub fn scan(cursor: &mut Cursor, previous: Option<&Lexeme>) -> Option<Kind> {
    let touching = previous.filter(|previous| previous.end() == cursor.at);
    // A word directly after a dot is a name, even if it is a keyword or starts with a digit.
    if touching.is_some_and(|previous| previous.is(".")) && cursor.take_while(is_name_byte) {
        return Some(Kind::Name);
    }
    let qualifies = touching.is_some_and(|name| name.is_name() && !name.text.starts_with('`'));
    Some(match *cursor.rest() {
        [b'\t'..=b'\r' | b' ', ..] => {
            cursor.at += 1;
            return None;
        }
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7F, ..] => {
            cursor.take_through("\n");
            return None;
        }
        [b'-', b'-', 0x80..=0xFF, ..] => {
            cursor.at += 2;
            Kind::Flawed(Flaw::AmbiguousComment)
        }
        [b'/', b'*', ..] => return comment(cursor).map(Kind::Flawed),
        [b'\'' | b'"', ..] => cursor.take_quoted(Kind::String, true),
        [b'`', ..] => cursor.take_quoted(Kind::Name, false),
        [b'.', b'0'..=b'9', ..] if !qualifies => fraction(cursor),
        [b'0'..=b'9', ..] => number(cursor),
        [b'?', ..] => {
            cursor.at += 1;
            if cursor.take_while(is_name_byte) { UNKNOWN } else { Kind::Placeholder }
        }
        [b'@', ..] => variable(cursor),
        _ if cursor.take_while(is_name_byte) => match *cursor.rest() {
            [b'.', next, ..] if is_name_byte(next) => Kind::Name,
            _ => Kind::Word,
        },
        _ => cursor.take_symbol(SYMBOLS),
    })
}

const UNKNOWN: Kind = Kind::Flawed(Flaw::Unknown);

fn comment(cursor: &mut Cursor) -> Option<Flaw> {
    cursor.at += 2;
    let flaw = match cursor.rest() {
        [b'!', ..] | [b'M' | b'm', b'!', ..] => Some(Flaw::ExecutableComment),
        [b'+', ..] => Some(Flaw::OptimizerHint),
        _ => None,
    };
    let is_closed = cursor.take_through("*/");
    flaw.or((!is_closed).then_some(Flaw::Unclosed))
}

/// A number with a point or an exponent ends there, so `1e1INTO` is two lexemes. `1INTO` is a name.
fn number(cursor: &mut Cursor) -> Kind {
    let word = cursor.rest().split(|byte| !is_name_byte(*byte)).next().unwrap_or_default();
    let is_bytes = match word {
        [b'0', b'x', digits @ ..] => !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit),
        [b'0', b'b', digits @ ..] => {
            !digits.is_empty() && digits.iter().all(|it| b"01".contains(it))
        }
        _ => false,
    };
    if is_bytes {
        cursor.at += word.len();
        return Kind::Number;
    }
    cursor.take_while(|byte| byte.is_ascii_digit());
    if cursor.rest().starts_with(b".") {
        fraction(cursor)
    } else if !cursor.take_exponent() && cursor.take_while(is_name_byte) {
        Kind::Name
    } else {
        Kind::Number
    }
}

fn fraction(cursor: &mut Cursor) -> Kind {
    cursor.take(".");
    cursor.take_while(|byte| byte.is_ascii_digit());
    // Some releases skip `1.e` as if it were not there, so that `sleep 1.e(1)` is a call.
    let is_broken = !cursor.take_exponent() && (cursor.take("e") || cursor.take("E"));
    if is_broken { UNKNOWN } else { Kind::Number }
}

/// Takes a user or system variable. If its name is in quotes, the name becomes the next lexeme.
fn variable(cursor: &mut Cursor) -> Kind {
    cursor.at += 1;
    let is_system = cursor.take("@");
    cursor.take_while(|byte| is_name_byte(byte) || (byte == b'.' && !is_system));
    Kind::Variable
}
