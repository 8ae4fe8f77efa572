//! The steps from a dialect's lexemes to a checked tree, for the guards that use sqlparser.
//!
//! sqlparser's own tokenizer disagrees with the servers about comments, quotes and numbers, and a
//! call can hide in any such gap. So each dialect splits the text as its server does, and sqlparser
//! only parses.

use std::collections::BTreeSet;

use dq_api::{Error, ErrorCode, TableName};
use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::TokenWithSpan;

use super::outline::{NameRules, Outline};
use super::{
    CteScope, Cursor, Kind, Lexeme, ReadQuery, Reading, Refusal, depth, is_name_byte, joins,
    mentions, odd_space_in, parse, shape, split, tree,
};

/// What differs between the dialects.
pub trait Grammar {
    const PARSER: &'static dyn Dialect;
    const CTE_SCOPE: CteScope;
    const NAME_RULES: &'static NameRules = &NameRules::STANDARD;
    /// The limit on the output of [`Self::tokens`]. A table or a subquery takes kilobytes in the
    /// tree.
    const MAX_TOKENS: usize = usize::MAX;

    /// Takes one lexeme from the text and returns its kind. Returns `None` after taking white space
    /// or a comment.
    fn scan(cursor: &mut Cursor, previous: Option<&Lexeme>) -> Option<Kind>;

    /// Rewrites the statement into forms that sqlparser knows. No table or subquery may be left
    /// out.
    fn tokens(lexemes: &[Lexeme]) -> Vec<TokenWithSpan>;

    /// The tables that the log names for a statement that is one query.
    fn tables(_lexemes: &[Lexeme], reading: &Reading) -> BTreeSet<TableName> {
        reading.tables.iter().map(|(table, _)| table.clone()).collect()
    }

    /// Whether a name that `reading` takes for a CTE may mean a table. The statement then has no outline.
    fn has_unclear_cte(_lexemes: &[Lexeme], _reading: &Reading) -> bool {
        false
    }

    /// The dialect's own rules, for a statement that is one query.
    fn check(&self, lexemes: &[Lexeme], reading: &Reading) -> Result<(), Objection>;
}

/// An error, and the byte of the SQL that it is about.
#[derive(Debug)]
pub struct Objection {
    pub(super) error: Error,
    pub(super) at: usize,
}

impl Objection {
    pub fn new(code: ErrorCode, at: usize, message: impl Into<String>, hint: &str) -> Self {
        Self { error: code.because(message).with_hint(hint), at }
    }

    pub fn unsafe_at(at: usize, message: impl Into<String>, hint: &str) -> Self {
        Self::new(ErrorCode::NotReadOnly, at, message, hint)
    }

    pub fn syntax_at(at: usize, message: impl Into<String>) -> Self {
        Self { error: ErrorCode::SyntaxError.because(message), at }
    }

    pub fn refuse(self, sql: &str, tables: BTreeSet<TableName>) -> Refusal {
        Refusal { error: self.error.at(sql, self.at), tables }
    }
}

pub fn vet<G: Grammar>(grammar: &G, sql: &str) -> Result<ReadQuery, Refusal> {
    vet_and_collect(grammar, sql, |_, _| Ok(())).map(|(query, ())| query)
}

/// Like [`vet`], but also returns what `collect` finds. It serves a guard that has more to check
/// once it has read facts from the source.
pub fn vet_and_collect<G: Grammar, T>(
    grammar: &G,
    sql: &str,
    collect: impl FnOnce(&[Lexeme], &Reading) -> Result<T, Objection>,
) -> Result<(ReadQuery, T), Refusal> {
    let lexemes = split(sql, G::scan);
    let reading = read::<G>(&lexemes)
        .map_err(|objection| objection.refuse(sql, mentions::tables(&lexemes)))?;
    let verdict = grammar
        .check(&lexemes, &reading)
        .and_then(|()| check_spaces(&lexemes))
        .and_then(|()| collect(&lexemes, &reading));
    let tables = G::tables(&lexemes, &reading);
    let collected = match verdict {
        Ok(collected) => collected,
        Err(objection) => return Err(objection.refuse(sql, tables)),
    };
    let statement = lexemes.split(|lexeme| lexeme.is(";")).next().unwrap_or_default();
    let outline = if G::has_unclear_cte(&lexemes, &reading) {
        Outline::opaque(tables.clone())
    } else {
        Outline::read(statement, &reading.tables, G::NAME_RULES, &|it| it.unquoted().into())
    };
    Ok((ReadQuery { tables, outline: outline.into() }, collected))
}

fn check_spaces(lexemes: &[Lexeme]) -> Result<(), Objection> {
    let mut bare = lexemes.iter().filter(|it| it.is_name() && it.text.bytes().all(is_name_byte));
    let objection = bare.find_map(|name| {
        odd_space_in(name.text).map(|(error, offset)| Objection { error, at: name.at + offset })
    });
    objection.map_or(Ok(()), Err)
}

/// The checks that need no parser. Returns the query without its closing semicolon.
pub fn one_query<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> Result<&'s [Lexeme<'a>], Objection> {
    let statement = shape::one_query(lexemes)?;
    depth::check(statement).map(|()| statement)
}

fn read<G: Grammar>(lexemes: &[Lexeme]) -> Result<Reading, Objection> {
    let statement = one_query(lexemes)?;
    let tokens = G::tokens(&joins::without_nested_commas(statement));
    if let Some(beyond) = tokens.get(G::MAX_TOKENS) {
        return Err(depth::too_complex(parse::offset(beyond.span)));
    }
    let query = parse::query(G::PARSER, tokens, statement)?;
    tree::read(&query, G::CTE_SCOPE)
}
