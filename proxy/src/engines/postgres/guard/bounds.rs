//! Bounds the parser's time and stack from the tokens alone, before it runs.

use dq_api::{Error, ErrorCode};
use squawk_lexer::TokenKind;

const MAX_NESTING: usize = 1_000;
/// After each `name(` the parser looks ahead to the closing parenthesis, so it reads a token once
/// for each level that the token is in.
const MAX_LOOKAHEAD: usize = 8_000_000;
/// It also reads a run of operator signs, or of dotted names, again from each of its tokens.
const MAX_RUN: usize = 64;
/// Each level of recursion takes a bracket, a sign or a word. Closing brackets are not subtracted,
/// because the parser may skip them to recover from an error, and go on down. A level takes up to
/// 650 bytes of stack.
const MAX_LEVELS: usize = 64_000;

/// Up to here a parse takes microseconds, and fits any thread's stack.
const SLIGHT_LEVELS: usize = 400;
const SLIGHT_BYTES: usize = 8 * 1024;

pub enum Effort {
    Slight,
    Great,
}

pub fn measure(sql: &str) -> Result<Effort, Error> {
    let (mut nesting, mut lookahead, mut levels, mut signs, mut dots) = (0_usize, 0, 0, 0, 0);
    let (mut offset, mut after_dot) = (0, false);
    for token in squawk_lexer::tokenize(sql) {
        let start = offset;
        offset += token.len as usize;
        let class = Class::of(token.kind);
        signs = if class == Class::Sign { signs + 1 } else { 0 };
        match class {
            Class::Blank => continue,
            Class::Open => nesting += 1,
            Class::Close => nesting = nesting.saturating_sub(1),
            Class::Dot => dots += 1,
            Class::Word | Class::Sign | Class::Inert => {}
        }
        if class != Class::Dot && !after_dot {
            dots = 0;
        }
        after_dot = class == Class::Dot;
        levels += usize::from(matches!(class, Class::Open | Class::Sign | Class::Word));
        lookahead += nesting;

        let excess = if nesting > MAX_NESTING || lookahead > MAX_LOOKAHEAD {
            "is nested too deeply"
        } else if signs.max(dots) > MAX_RUN {
            "has too long a run of operators or dotted names"
        } else if levels > MAX_LEVELS {
            "has too many terms"
        } else {
            continue;
        };
        let error = ErrorCode::TooLarge.because(format!("the SQL {excess}")).at(sql, start);
        return Err(error.with_hint("flatten it with WITH, or pass long lists as `= ANY($1)`"));
    }
    let slight = levels <= SLIGHT_LEVELS && sql.len() <= SLIGHT_BYTES;
    Ok(if slight { Effort::Slight } else { Effort::Great })
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Blank,
    Open,
    Close,
    Dot,
    Word,
    Sign,
    Inert,
}

impl Class {
    fn of(kind: TokenKind) -> Self {
        use TokenKind as T;
        match kind {
            T::Whitespace | T::LineComment | T::BlockComment { .. } => Self::Blank,
            T::OpenParen => Self::Open,
            T::CloseParen => Self::Close,
            T::Dot => Self::Dot,
            T::Ident | T::OpenBracket | T::OpenCurly => Self::Word,
            T::Literal { .. } | T::QuotedIdent { .. } | T::PositionalParam { .. } => Self::Inert,
            T::Comma | T::Semi | T::CloseBracket | T::CloseCurly => Self::Inert,
            _ => Self::Sign,
        }
    }
}
