//! Finds the placeholders of a statement. No type is inferred here: the server names the types.

use crate::engines::mysql::guard::lexemes;
use crate::sql::{Kind, Lexeme};

/// With these, a caller says what a parameter's text means.
const CONVERSIONS: &[&str] = &["CAST", "CONVERT", "SUBSTRING"];

#[derive(Clone, Copy)]
pub struct Placeholder {
    pub at: usize,
    /// Its `?`, or all the `?, ?, …` that start its IN list. Those are compared with the same value.
    pub span: Span,
    /// Whether the caller converts it, as in `CAST(? AS …)`.
    pub is_converted: bool,
}

/// A range of bytes in the SQL.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

pub fn find(sql: &str) -> Vec<Placeholder> {
    let all = lexemes(sql);
    let (mut found, mut list) = (Vec::new(), None::<Span>);
    for (index, lexeme) in all.iter().enumerate().filter(|(_, it)| it.kind == Kind::Placeholder) {
        let own = Span { start: lexeme.at, end: lexeme.end() };
        let is_first_in = |words: &[&str]| match &all[..index] {
            [.., word, parenthesis] => word.is_any(words) && parenthesis.is("("),
            _ => false,
        };
        if is_first_in(&["IN"]) {
            let items = all[index..].chunks_exact(2).take_while(|pair| is_list_item(pair));
            list = items.last().map(|last| Span { end: last[0].end(), ..own });
        }
        let span = list.filter(|list| own.end <= list.end).unwrap_or(own);
        found.push(Placeholder { at: own.start, span, is_converted: is_first_in(CONVERSIONS) });
    }
    found
}

fn is_list_item(pair: &[Lexeme]) -> bool {
    matches!(pair, [item, next] if item.kind == Kind::Placeholder && next.is_any(&[",", ")"]))
}
