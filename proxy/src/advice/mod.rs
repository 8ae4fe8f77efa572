//! Helps an agent find its way: hints for errors, and the part of the schema that it asked for.
//!
//! A hint is made only of the caller's own SQL and of what the role may read. Nothing here decides
//! what runs: every statement that it sees has already failed.

mod aliases;
mod commands;
mod functions;
mod habits;
mod missing;
mod names;
mod slips;
mod tables;
mod tokens;

use dq_api::query::Dialect;
use dq_api::schema::Table;
use dq_api::{Error, ErrorCode};

use self::missing::Missing;
pub use self::tables::select_tables;
use self::tokens::Tokens;
use crate::guard::ReadQuery;

const LISTS_NAMES: &str = "`dq schema` lists the tables and their columns";

/// Improves an error, from the guard or the database, by what its SQL alone shows.
pub fn from_text(error: Error, dialect: Dialect, sql: &str) -> Error {
    use ErrorCode::{NotReadOnly, QueryError, SyntaxError};
    if !matches!(error.code, SyntaxError | QueryError | NotReadOnly) {
        return error;
    }
    let tokens = Tokens::of(sql, dialect);
    if let Some(better) = commands::instead_of_select(&error, &tokens) {
        return better;
    }
    if error.code == NotReadOnly {
        return error;
    }
    let hint = local_form(&error, &tokens).or_else(|| match Missing::of(&error, &tokens) {
        // PostgreSQL's own hint is never kept: it suggests columns that the role cannot read.
        Some(missing) => missing.hint_from_text(&tokens).or_else(|| Some(LISTS_NAMES.into())),
        None => slips::remedy(&error).or_else(|| error.hint.clone()),
    });
    let last_resort = if error.code == SyntaxError || error.message.starts_with("no such function")
    {
        format!("the SQL dialect here is {dialect}")
    } else {
        "`dq schema TABLE` shows each column's exact type".into()
    };
    error.with_hint(hint.unwrap_or(last_resort))
}

fn local_form(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    functions::local_form(error, tokens.dialect, tokens)
        .or_else(|| habits::local_form(error, tokens.dialect, tokens))
}

/// Whether the database's error is about a name, so that the schema is worth reading for a hint.
pub fn needs_schema(error: &Error, dialect: Dialect) -> bool {
    error.code == ErrorCode::PermissionDenied || missing::kind(error, dialect).is_some()
}

/// Suggests the nearest of the names in `visible`, which is all that the role may read.
pub fn from_schema(error: Error, dialect: Dialect, query: &ReadQuery, visible: &[Table]) -> Error {
    let tokens = Tokens::of(query.sql(), dialect);
    let scope = names::Scope::new(visible, query.tables());
    let hint = match Missing::of(&error, &tokens) {
        Some(_) if local_form(&error, &tokens).is_some() => None,
        Some(missing) => scope.suggest(&missing, &tokens),
        None if error.code == ErrorCode::PermissionDenied => scope
            .readable(&error.message)
            .or_else(|| scope.suggest(&Missing::behind_denial(&error, dialect)?, &tokens)),
        None => None,
    };
    match hint {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
