//! Bounds the parser's time and stack from the tokens alone, before it runs.

use dq_api::{Error, ErrorCode};
use squawk_lexer::TokenKind;

const MAX_NESTING: usize = 1_000;
/// After each `name(` the parser looks ahead to the closing parenthesis, so it reads a token once
/// for each level that the token is in.
const MAX_LOOKAHEAD: usize = 8_000_000;
/// The parser also reads a run of operator operators, or of dotted names, again from each of its tokens.
const MAX_RUN: usize = 64;
/// Each level of recursion takes a bracket, an operator or a word. Closing brackets are not subtracted,
/// because the parser may skip them to recover from an error, and go on down. A level takes up to
/// 650 bytes of stack.
const MAX_LEVELS: usize = 64_000;

/// Within these limits a parse takes microseconds, and fits any thread's stack.
const MAX_INLINE_LEVELS: usize = 400;
const MAX_INLINE_BYTES: usize = 8 * 1024;

pub enum ParseMode {
    Inline,
    OnThread,
}

pub fn measure(sql: &str) -> Result<ParseMode, Error> {
    let (mut nesting, mut lookahead, mut levels, mut operators, mut dots) = (0_usize, 0, 0, 0, 0);
    let (mut offset, mut after_dot) = (0, false);
    for token in squawk_lexer::tokenize(sql) {
        let start = offset;
        offset += token.len as usize;
        let class = Class::of(token.kind);
        operators = if class == Class::Operator { operators + 1 } else { 0 };
        match class {
            Class::Whitespace => continue,
            Class::Open => nesting += 1,
            Class::Close => nesting = nesting.saturating_sub(1),
            Class::Dot => dots += 1,
            Class::Word | Class::Operator | Class::Other => {}
        }
        if class != Class::Dot && !after_dot {
            dots = 0;
        }
        after_dot = class == Class::Dot;
        levels += usize::from(matches!(class, Class::Open | Class::Operator | Class::Word));
        lookahead += nesting;

        let excess = if nesting > MAX_NESTING || lookahead > MAX_LOOKAHEAD {
            "is nested too deeply"
        } else if operators.max(dots) > MAX_RUN {
            "has too long a run of operators or dotted names"
        } else if levels > MAX_LEVELS {
            "has too many terms"
        } else {
            continue;
        };
        let error = ErrorCode::TooLarge.because(format!("the SQL {excess}")).at(sql, start);
        return Err(error.with_hint("flatten it with WITH, or pass long lists as `= ANY($1)`"));
    }
    let is_small = levels <= MAX_INLINE_LEVELS && sql.len() <= MAX_INLINE_BYTES;
    Ok(if is_small { ParseMode::Inline } else { ParseMode::OnThread })
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Whitespace,
    Open,
    Close,
    Dot,
    Word,
    Operator,
    Other,
}

impl Class {
    fn of(kind: TokenKind) -> Self {
        use TokenKind as T;
        match kind {
            T::Whitespace | T::LineComment | T::BlockComment { .. } => Self::Whitespace,
            T::OpenParen => Self::Open,
            T::CloseParen => Self::Close,
            T::Dot => Self::Dot,
            T::Ident | T::OpenBracket | T::OpenCurly => Self::Word,
            T::Literal { .. } | T::QuotedIdent { .. } | T::PositionalParam { .. } => Self::Other,
            T::Comma | T::Semi | T::CloseBracket | T::CloseCurly => Self::Other,
            _ => Self::Operator,
        }
    }
}
