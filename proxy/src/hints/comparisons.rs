//! Finds what a column is compared with.

use super::aliases::MAX_NAMES;
use super::{Token, Tokens};

const COMPARISONS: &[&str] =
    &["=", "<", ">", "!", "~", "like", "ilike", "glob", "regexp", "rlike", "in", "between"];
/// These can stand between a column and the value that it is compared with.
const FILLERS: &[&str] = &["(", ")", "[", "*", "not", "any", "array", "lower", "upper", "trim"];
const MAX_DISTANCE: usize = 8;

/// The value on the other side of the comparison that `tokens` begin with, without its qualifier.
pub fn compared<'a, 'b>(tokens: impl Iterator<Item = &'a Token<'b>>) -> Option<&'a Token<'b>> {
    let mut tokens = tokens.take(MAX_DISTANCE).filter(|it| !is_any(it, FILLERS)).peekable();
    tokens.next().filter(|it| is_any(it, COMPARISONS))?;
    let mut value = tokens.find(|it| !is_any(it, COMPARISONS))?;
    while value.is("@") && tokens.next_if(|it| it.is(".")).is_some() {
        value = tokens.next()?;
    }
    Some(value)
}

/// The names that are compared with a string, or with a placeholder if `has_text_param`.
pub fn compared_with_text<'a>(tokens: &Tokens<'a>, has_text_param: bool) -> Vec<&'a str> {
    let all = tokens.all();
    let is_text = |it: &Token<'_>| it.is("'") || (has_text_param && is_any(it, &["?", "$", ":"]));
    let is_name = |it: &Token<'_>| it.is("@") && !is_any(it, FILLERS) && !is_any(it, COMPARISONS);
    let is_compared = |at: usize| {
        let after = match &all[at + 1..] {
            [one, two, _cast, rest @ ..] if one.is(":") && two.is(":") => rest,
            after => after,
        };
        let before = unqualified(&all[..at]).iter().rev();
        compared(after.iter()).is_some_and(is_text) || compared(before).is_some_and(|it| it.is("'"))
    };
    let places = (0..all.len()).filter(|at| is_name(&all[*at]) && is_compared(*at));
    places.take(MAX_NAMES).map(|at| all[at].unquoted()).collect()
}

/// The tokens before a column, without its table or alias.
pub fn unqualified<'a, 'b>(mut before: &'a [Token<'b>]) -> &'a [Token<'b>] {
    // No database has a name of more parts.
    for _ in 0..3 {
        match before {
            [rest @ .., _, dot] if dot.is(".") => before = rest,
            _ => break,
        }
    }
    before
}

fn is_any(token: &Token<'_>, words: &[&str]) -> bool {
    words.iter().any(|word| token.is(word))
}
