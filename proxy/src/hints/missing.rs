//! The table or column that a database says it does not have, or has twice.

use dq_api::Error;
use dq_api::text::prefix;

use super::tokens::{Token, Tokens};

/// A name is compared with every token of the SQL, so it is cut to this length.
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissingKind {
    Table,
    Column,
    /// A column that several of the query's tables have.
    AmbiguousColumn,
}

pub struct Missing {
    pub kind: MissingKind,
    /// A column's table or alias, or a table's schema.
    pub qualifier: Option<String>,
    pub name: String,
}

impl Missing {
    pub fn of(error: &Error, tokens: &Tokens<'_>) -> Option<Self> {
        let kind = tokens.dialect.missing_kind(error)?;
        let path = tokens.dialect.missing_path(error, tokens).unwrap_or_default();
        let mut parts = path.rsplit('.').map(|part| prefix(part, MAX_NAME_BYTES).to_owned());
        Some(Self { kind, name: parts.next().unwrap_or_default(), qualifier: parts.next() })
    }

    pub fn table(name: String) -> Self {
        Self { kind: MissingKind::Table, qualifier: None, name }
    }

    pub fn is(&self, name: &str) -> bool {
        without_case(&self.name).eq(without_case(name))
    }

    /// A hint for the cases in which the SQL alone shows the fix.
    pub fn hint_from_text(&self, tokens: &Tokens<'_>) -> Option<String> {
        if self.kind == MissingKind::AmbiguousColumn {
            return Some("put its table or alias before it".into());
        }
        if self.kind != MissingKind::Column || self.qualifier.is_some() {
            return None;
        }
        let ends_in_it = |patterns: &str| {
            tokens.runs(patterns).any(|run| run.last().is_some_and(|last| self.is(last.unquoted())))
        };
        // In `SELECT nme AS nme` the column is missing, not the alias.
        let is_own_alias = |run: &[Token<'_>]| run.first().is_some_and(|first| self.is(first.text));
        let uses = tokens.all().iter().filter(|token| self.is(token.unquoted())).count();
        if ["= \"", "> \"", "< \"", "like \"", "ilike \"", "in ( \""].into_iter().any(ends_in_it) {
            Some("\"double quotes\" make a name; text takes 'single quotes'".into())
        } else if (ends_in_it("as @") || ends_in_it(") @"))
            && uses > 1
            && !tokens.runs("@ as").chain(tokens.runs("@ ) as")).any(is_own_alias)
        {
            Some(
                "that alias is not known here: repeat its expression, or use an outer query".into(),
            )
        } else {
            None
        }
    }
}

/// It is lazy, so a comparison stops at the first difference. Going through upper case joins the
/// letters that have two forms in lower case, such as the Greek sigma.
fn without_case(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_in_any_letter_case() {
        let missing = Missing::table("ΠΕΛΑΤΗΣ".into());
        assert!(missing.is("πελατης") && missing.is("Πελατης"));
        assert!(!missing.is("πελατη") && !missing.is("πελατες"));
    }
}
