//! Prepares a query for the shared outline, which knows only the syntax that most dialects have.

use dq_api::TableName;

use super::words::name_of;
use crate::sql::outline::{NameRules, Outline};
use crate::sql::{Kind, Lexeme, begins};

/// Keywords of other dialects that the outline looks for. Here they are always names.
const NOT_KEYWORDS: &[&str] = &["COLLATE", "ISNULL", "NOTNULL", "STRAIGHT_JOIN"];

pub fn of(statement: &[Lexeme], tables: &[(TableName, usize)]) -> Outline {
    let (mut plain, mut rest) = (Vec::with_capacity(statement.len()), statement);
    let mut has_row_pattern = false;
    while let [first, after @ ..] = without_period(rest) {
        has_row_pattern |= first.is("PATTERN") && begins(after, &["("]);
        let is_count =
            |next: &Lexeme| matches!(next.kind, Kind::Number | Kind::Placeholder) || next.is("ALL");
        let is_name = first.is_any(NOT_KEYWORDS)
            || (first.is("LIMIT") && !after.first().is_some_and(is_count));
        plain.push(if is_name { Lexeme { kind: Kind::Name, ..*first } } else { *first });
        rest = after;
    }
    let mut outline = Outline::read(&plain, tables, &NameRules::STANDARD, &name_of);
    // The outline would miss the columns in a pattern's definitions, so every column counts as read.
    outline.query.take_if(|_| has_row_pattern);
    outline
}

/// Skips a period with a constant, such as `FOR VERSION AS OF 7`, if `lexemes` starts with one.
fn without_period<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> &'s [Lexeme<'a>] {
    let is_constant =
        |it: &Lexeme| matches!(it.kind, Kind::String | Kind::Number | Kind::Placeholder);
    if !(begins(lexemes, &["FOR", "VERSION", "AS", "OF"])
        || begins(lexemes, &["FOR", "TIMESTAMP", "AS", "OF"]))
    {
        return lexemes;
    }
    let rest = match &lexemes[4..] {
        [value, rest @ ..] if is_constant(value) => rest,
        [kind, value, rest @ ..] if kind.is_name() && value.kind == Kind::String => rest,
        _ => return lexemes,
    };
    let goes_on =
        |next: &Lexeme| next.is("AT") || (next.kind == Kind::Symbol && !next.is_any(&[",", ")"]));
    if rest.first().is_some_and(goes_on) { lexemes } else { rest }
}
