//! The table or column that a database says it does not have, or has twice.

use dq_api::Error;
use dq_api::query::Dialect;

use super::tokens::{Token, Tokens};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Table,
    Column,
    /// Several of the query's tables have it.
    SharedColumn,
}

pub struct Missing {
    pub kind: Kind,
    /// A column's table or alias, or a table's schema.
    pub qualifier: Option<String>,
    pub name: String,
}

pub fn kind(error: &Error, dialect: Dialect) -> Option<Kind> {
    let message = error.message.as_str();
    match (dialect, error.sqlstate.as_deref()) {
        (Dialect::PostgreSql, Some("42703")) | (Dialect::MySql, Some("42S22")) => {
            Some(Kind::Column)
        }
        // The trouble is in the `a` of `a.b`.
        (Dialect::PostgreSql, Some("42P01")) if message.contains("FROM-clause") => {
            Some(Kind::Column)
        }
        (Dialect::PostgreSql, Some("42702")) => Some(Kind::SharedColumn),
        (Dialect::MySql, Some("23000")) if message.ends_with("is ambiguous") => {
            Some(Kind::SharedColumn)
        }
        (Dialect::Sqlite, _) if message.starts_with("ambiguous column") => Some(Kind::SharedColumn),
        (Dialect::PostgreSql, Some("42P01")) | (Dialect::MySql, Some("42S02")) => Some(Kind::Table),
        (Dialect::Sqlite, _) if message.starts_with("no such column: ") => Some(Kind::Column),
        (Dialect::Sqlite, _) if message.starts_with("no such table: ") => Some(Kind::Table),
        _ => None,
    }
}

impl Missing {
    pub fn of(error: &Error, tokens: &Tokens<'_>) -> Option<Self> {
        let kind = kind(error, tokens.dialect)?;
        let message = error.message.lines().next().unwrap_or_default();
        let path = match tokens.dialect {
            // The position serves in any language that the server speaks.
            Dialect::PostgreSql => dotted_name(tokens.at(error.position))
                .or_else(|| Some(message.split('"').nth(1)?.to_owned())),
            Dialect::MySql => message.split('\'').nth(1).map(str::to_owned),
            Dialect::Sqlite | Dialect::Other(_) => message
                .split_once(": ")
                .and_then(|(_, name)| Some(name.split(" - ").next()?.replace('"', ""))),
        };
        let path = path.unwrap_or_default();
        let mut parts = path.rsplit('.').map(str::to_owned);
        Some(Self { kind, name: parts.next().unwrap_or_default(), qualifier: parts.next() })
    }

    /// MySQL denies a table that does not exist, unless the account may read its whole database.
    pub fn behind_denial(error: &Error, dialect: Dialect) -> Option<Self> {
        let (_, path) =
            error.message.split_once(" for table ").filter(|_| dialect == Dialect::MySql)?;
        let name = path.rsplit('.').next()?.trim_matches(['\'', '`']).to_owned();
        Some(Self { kind: Kind::Table, qualifier: None, name })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }

    /// Where the SQL alone shows the remedy.
    pub fn hint_from_text(&self, tokens: &Tokens<'_>) -> Option<String> {
        if self.kind == Kind::SharedColumn {
            return Some("put its table or alias before it".into());
        }
        if self.kind != Kind::Column || self.qualifier.is_some() {
            return None;
        }
        let ends_in_it = |patterns: &str| {
            tokens.runs(patterns).any(|run| run.last().is_some_and(|last| self.is(last.unquoted())))
        };
        // In `SELECT nme AS nme` the alias is not the trouble.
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

/// `a.b.c`, if the tokens start with such a name.
fn dotted_name(tokens: &[Token<'_>]) -> Option<String> {
    let mut parts = Vec::new();
    for pair in tokens.chunks(2) {
        parts.push(pair.first().filter(|part| part.is("@") || part.is("*"))?.unquoted());
        if !pair.get(1).is_some_and(|next| next.is(".")) {
            return Some(parts.join("."));
        }
    }
    None
}
