//! Finds the names that a query gives to its tables and columns.

use dq_api::schema::Table;
use dq_api::text::prefix;

use super::tokens::{Token, Tokens};

/// How many of a query's tables and aliases are looked at, since a huge query has thousands.
pub const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 128;
/// The keywords that can follow a table that has no alias.
const CLAUSES: &str = "where join inner left right full cross natural on using group order having \
                       limit offset fetch window union intersect except tablesample";

/// Each name that can stand before a column of `table`: its aliases, or else its own name.
pub fn of<'a>(table: &'a Table, tokens: &Tokens<'a>) -> Vec<&'a str> {
    let mut aliases = Vec::new();
    for (at, pair) in tokens.all().windows(2).enumerate() {
        if let [before, name] = pair
            && ["from", "join", ",", "."].iter().any(|word| before.is(word))
            && name.unquoted().eq_ignore_ascii_case(&table.full_name.name)
            && let Some(alias) = alias_at(&tokens.all()[at + 2..])
            && aliases.len() < MAX_NAMES
            && !aliases.contains(&alias)
        {
            aliases.push(alias);
        }
    }
    if aliases.is_empty() { vec![&table.name] } else { aliases }
}

fn alias_at<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let alias = tokens.iter().find(|token| !token.is("as"))?;
    let is_clause = alias.is("from") || CLAUSES.split(' ').any(|word| alias.is(word));
    (alias.is("@") && !is_clause).then(|| prefix(alias.text, MAX_NAME_BYTES))
}

/// Whether `name` occurs anywhere but before a dot, as a subquery's alias does.
pub fn is_introduced(name: &str, tokens: &Tokens<'_>) -> bool {
    let mut rest = tokens.all().iter().peekable();
    while let Some(token) = rest.next() {
        if token.unquoted().eq_ignore_ascii_case(name) && !rest.peek().is_some_and(|it| it.is("."))
        {
            return true;
        }
    }
    false
}

/// The query's own names: the token at `index` of each run of `patterns`.
pub fn defined<'a>(
    tokens: &'a Tokens<'a>,
    patterns: &'a str,
    index: usize,
) -> impl Iterator<Item = &'a str> {
    let names = tokens.runs(patterns).filter_map(move |run| run.get(index));
    names.map(|token| prefix(token.text, MAX_NAME_BYTES)).take(MAX_NAMES)
}
