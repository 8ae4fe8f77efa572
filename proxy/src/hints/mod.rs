//! Adds a hint to an error, so that an agent knows what to try next.
//!
//! A hint is made only of the caller's own SQL and of what the role may read. Nothing here decides
//! what runs: every statement that arrives here has already failed. The facts about each dialect
//! come from its engine, as [`DialectHints`].

mod aliases;
mod commands;
pub mod common_errors;
mod comparisons;
mod dialect;
pub mod foreign_syntax;
mod idioms;
mod missing;
mod names;
mod other_role;
mod tokens;

use std::collections::BTreeSet;

use dq_api::schema::Table;
use dq_api::{Error, ErrorCode, TableName};

pub use self::comparisons::{compared, compared_with_text, unqualified};
pub use self::dialect::{DialectHints, Rule};
pub use self::idioms::Idiom;
use self::missing::Missing;
pub use self::missing::MissingKind;
pub use self::names::suggest_tables;
pub use self::other_role::reads_more;
pub use self::tokens::{Token, Tokens};

/// The `cause` of an error that a mask explains. Such an error already has its hint.
pub const MASKED: &str = "masked";
const LISTS_NAMES: &str = "`dq schema` lists the tables and their columns";

/// Improves an error of the guard or the database, using only the SQL.
pub fn from_text(error: Error, dialect: &dyn DialectHints, sql: &str) -> Error {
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
    let hint = dialect_hint(&error, &tokens).or_else(|| match Missing::of(&error, &tokens) {
        // The database's own hint is dropped, because it can name columns that the role cannot read.
        Some(missing) => missing.hint_from_text(&tokens).or_else(|| Some(LISTS_NAMES.into())),
        None => common_errors::hint(&error, dialect).or_else(|| error.hint.clone()),
    });
    let lacks_function = dialect.missing_function(&error.message.to_lowercase()).is_some();
    let last_resort = if error.code == SyntaxError || lacks_function {
        format!("the SQL dialect here is {}", dialect.dialect())
    } else {
        "`dq schema TABLE` shows each column's exact type".into()
    };
    error.with_hint(hint.unwrap_or(last_resort))
}

/// Whether the database's error is about a name, so that the catalog can improve its hint.
pub fn needs_schema(error: &Error, dialect: &dyn DialectHints) -> bool {
    error.code == ErrorCode::PermissionDenied || dialect.missing_kind(error).is_some()
}

/// Suggests the nearest names. `named` are the tables that the SQL names, and `visible` is all that
/// the role may read.
pub fn from_schema(
    error: Error,
    dialect: &dyn DialectHints,
    sql: &str,
    named: &BTreeSet<TableName>,
    visible: &[Table],
) -> Error {
    let tokens = Tokens::of(sql, dialect);
    let scope = names::Scope::new(visible, named);
    let hint = match Missing::of(&error, &tokens) {
        Some(_) if dialect_hint(&error, &tokens).is_some() => None,
        Some(missing) => scope.suggest(&missing, &tokens),
        None if error.code == ErrorCode::PermissionDenied => scope
            .readable(&error.message)
            .or_else(|| scope.suggest(&Missing::table(dialect.denied_table(&error)?), &tokens)),
        None => None,
    };
    match hint {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}

/// What to write in this dialect, if the SQL was written for another.
fn dialect_hint(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    idioms::hint(error, tokens).or_else(|| foreign_syntax::hint(error, tokens))
}
