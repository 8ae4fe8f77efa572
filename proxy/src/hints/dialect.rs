//! What an engine tells the hints about its dialect and its error messages.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;

use super::{Idiom, MissingKind, Tokens};

/// Something to look for, and the hint to give if it is found. In a list, the first match wins.
pub type Rule = (&'static str, &'static str);

pub trait DialectHints: Sync {
    fn dialect(&self) -> Dialect;

    /// Shorter names for types, which a listing shows.
    fn type_aliases(&self) -> TypeAliases {
        TypeAliases::default()
    }

    /// Whether `#` starts a comment.
    fn has_hash_comments(&self) -> bool {
        false
    }

    /// Syntax of other dialects that this one lacks, as patterns for [`Tokens::has`].
    fn foreign_syntax(&self) -> &'static [Rule];

    /// Tables and columns that other databases have built in, and this one lacks.
    fn foreign_names(&self) -> &'static [Rule] {
        &[]
    }

    /// A hint that only this dialect needs. It is tried before the rules above.
    fn special_hint(&self, _error: &Error, _tokens: &Tokens<'_>) -> Option<String> {
        None
    }

    /// A hint for a syntax error that no rule explains.
    fn syntax_hint(&self, _error: &Error, _tokens: &Tokens<'_>) -> Option<String> {
        None
    }

    /// How this dialect writes `idiom`. `None` if it needs no hint, or has no short form.
    fn idiom(&self, idiom: Idiom) -> Option<&'static str>;

    /// Phrases of the database's messages, in lower case. `message` is the one at hand.
    fn common_errors(&self, message: &str) -> &'static [Rule];

    /// The function that `message`, in lower case, says does not exist.
    fn missing_function<'a>(&self, message: &'a str) -> Option<&'a str>;

    /// Whether the error is about a name that does not exist or is ambiguous.
    fn missing_kind(&self, error: &Error) -> Option<MissingKind>;

    /// The name that such an error is about, with dots between its parts.
    fn missing_path(&self, error: &Error, tokens: &Tokens<'_>) -> Option<String>;

    /// The table in a denial, for a database that also denies the tables that do not exist.
    fn denied_table(&self, _error: &Error) -> Option<String> {
        None
    }
}
