//! Lexemes that know where their brackets close, so that a clause can be split without recursion.

use std::ops::Deref;

use crate::sql::{Kind, Lexeme};

pub const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];
const QUERY_STARTS: &[&str] = &["SELECT", "WITH", "VALUES", "TABLE"];
/// The words after which an expression must go on.
#[rustfmt::skip]
const BEFORE_OPERAND: &[&str] = &[
    "ALL", "AND", "AS", "BETWEEN", "BINARY", "BOTH", "BY", "CASE", "COLLATE", "DISTINCT", "DISTINCTROW",
    "DIV", "ELSE", "ESCAPE", "FOR", "FROM", "GLOB", "IN", "INTERVAL", "IS", "LEADING", "LIKE", "MATCH",
    "MOD", "NOT", "ON", "OR", "OVER", "REGEXP", "RLIKE", "THEN", "TRAILING", "WHEN", "WHERE", "XOR",
    "ZONE",
];

pub struct Token<'a> {
    lexeme: Lexeme<'a>,
    /// For an opening bracket, the number of tokens up to and including the closing one. Otherwise 1.
    width: usize,
}

pub type Tokens<'t> = &'t [Token<'t>];

impl<'a> Deref for Token<'a> {
    type Target = Lexeme<'a>;

    fn deref(&self) -> &Lexeme<'a> {
        &self.lexeme
    }
}

impl Token<'_> {
    /// Some dialects accept a string where only a name may stand.
    pub fn is_name_or_string(&self) -> bool {
        self.is_name() || self.kind == Kind::String
    }

    pub fn may_end_operand(&self) -> bool {
        match self.kind {
            Kind::Symbol => self.is_any(&[")", "]", "}"]),
            _ => !self.is_any(BEFORE_OPERAND),
        }
    }
}

/// Fails if the brackets do not balance.
pub fn group<'a>(lexemes: &[Lexeme<'a>]) -> Option<Vec<Token<'a>>> {
    let (mut tokens, mut open) = (Vec::with_capacity(lexemes.len()), Vec::new());
    for (index, &lexeme) in lexemes.iter().enumerate() {
        tokens.push(Token { lexeme, width: 1 });
        if lexeme.is_any(&["(", "[", "{"]) {
            open.push(index);
        } else if lexeme.is_any(&[")", "]", "}"]) {
            let start = open.pop()?;
            tokens[start].width += index - start;
        }
    }
    open.is_empty().then_some(tokens)
}

/// The positions of the tokens that are not inside brackets.
pub fn outside_brackets(tokens: Tokens) -> impl Iterator<Item = usize> {
    let positions = std::iter::successors(Some(0), |at| Some(at + tokens.get(*at)?.width));
    positions.take_while(|at| *at < tokens.len())
}

/// Splits at the first position outside brackets that `fits`, which is given what comes before and
/// after it. Without one, the second part is empty.
pub fn split<'t>(
    tokens: Tokens<'t>,
    fits: impl Fn(Tokens, Tokens) -> bool,
) -> (Tokens<'t>, Tokens<'t>) {
    let mut splits = outside_brackets(tokens).map(|at| tokens.split_at(at));
    splits.find(|(before, rest)| fits(before, rest)).unwrap_or((tokens, &[]))
}

/// The items of a list with commas.
pub fn list(mut tokens: Tokens) -> impl Iterator<Item = Tokens> {
    std::iter::from_fn(move || {
        let (item, rest) = split(tokens, |_, rest| starts(rest, &[","]));
        tokens.first()?;
        tokens = rest.get(1..).unwrap_or_default();
        Some(item)
    })
}

/// Whether the first token is one of `texts`.
pub fn starts(tokens: Tokens, texts: &[&str]) -> bool {
    tokens.first().is_some_and(|first| first.is_any(texts))
}

/// Whether the last token is one of `texts`.
pub fn ends(tokens: Tokens, texts: &[&str]) -> bool {
    tokens.last().is_some_and(|last| last.is_any(texts))
}

/// Takes `texts` from the front, if they are all there and in this order.
pub fn take(tokens: &mut Tokens, texts: &[&str]) -> bool {
    let is_there = |front: Tokens| front.iter().zip(texts).all(|(token, text)| token.is(text));
    let found = tokens.split_at_checked(texts.len()).filter(|(front, _)| is_there(front));
    found.inspect(|(_, rest)| *tokens = rest).is_some()
}

/// Takes a pair of parentheses or braces from the front, and returns what is between them.
pub fn take_group<'t>(tokens: &mut Tokens<'t>) -> Option<Tokens<'t>> {
    let width = tokens.first().filter(|first| first.is_any(&["(", "{"]))?.width;
    tokens.split_off(..width)?.get(1..width - 1)
}

/// Whether `before` ends as `USE INDEX FOR` does. JOIN, ORDER BY or GROUP BY then starts no clause.
pub fn is_in_index_hint(before: Tokens) -> bool {
    matches!(before, [.., verb, noun, word] if word.is("FOR")
        && noun.is_any(&["INDEX", "KEY"])
        && verb.is_any(&["USE", "FORCE", "IGNORE"]))
}

/// Whether `tokens` start with a query in parentheses.
pub fn starts_subquery(mut tokens: Tokens) -> bool {
    let Some(mut inside) = take_group(&mut tokens) else { return false };
    let first_word = inside.iter().find(|token| !token.is("("));
    let is_whole_query = take_group(&mut inside).is_none()
        || starts(inside, SET_OPERATORS)
        || starts(inside, &["ORDER", "LIMIT", "OFFSET", "FETCH"]);
    is_whole_query && first_word.is_some_and(|word| word.is_any(QUERY_STARTS))
}
