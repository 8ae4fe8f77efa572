//! Tells a caller when their SQL treats a masked table or column as if it were the real one. It
//! reads rough tokens, and decides nothing: the database enforces the masks.

use dq_api::masks::{Domain, Pseudonym};
use dq_api::query::Param;
use dq_api::{Error, ErrorCode};

use super::Inspection;
use super::inspection::ProtectedColumn;
use crate::hints::{self, DialectHints, Token, Tokens, compared, unqualified};
use crate::query::Statement;

pub struct Advice {
    dialect: &'static dyn DialectHints,
    /// For SQL that names a real table, and not its view.
    real_table: Option<String>,
    /// For SQL that compares a masked column with something that none of its pseudonyms can equal.
    pub misuse: Option<String>,
}

impl Advice {
    pub fn on(
        statement: Statement<'_>,
        dialect: &'static dyn DialectHints,
        inspection: &Inspection,
    ) -> Self {
        let tokens = Tokens::of(statement.sql, dialect);
        let tokens = tokens.all();
        let is_named = |it: &&ProtectedColumn| tokens.iter().any(names(&it.column.table.name));
        let named: Vec<_> = inspection.columns.iter().filter(is_named).collect();
        Self {
            dialect,
            real_table: named.iter().find_map(|it| real_table(tokens, it)),
            misuse: named.iter().find_map(|it| misuse(tokens, statement, it, &named)),
        }
    }

    pub fn improve(&self, error: Error) -> Error {
        let is_about_a_name = self.dialect.missing_kind(&error).is_some();
        let hint = match error.code {
            ErrorCode::PermissionDenied => self.real_table.as_ref(),
            ErrorCode::QueryError if !is_about_a_name => self.misuse.as_ref(),
            _ => None,
        };
        match hint {
            Some(hint) => Error { cause: Some(hints::MASKED.into()), ..error.with_hint(hint) },
            None => error,
        }
    }
}

fn names(name: &str) -> impl Fn(&Token<'_>) -> bool {
    move |token| token.is("@") && token.unquoted().eq_ignore_ascii_case(name)
}

fn real_table(tokens: &[Token<'_>], protected: &ProtectedColumn) -> Option<String> {
    let (table, view) = (&protected.column.table, &protected.column.view);
    let (is_schema, is_table) = (names(table.schema.as_ref()?), names(&table.name));
    let is_real = |run: &[Token<'_>]| is_schema(&run[0]) && run[1].is(".") && is_table(&run[2]);
    let hint = || format!("{table} has masked or hidden columns: write {view} in its place");
    // An engine can give the view the table's own name.
    let is_renamed = view.replace('`', "") != table.to_string().replace('"', "");
    (is_renamed && tokens.windows(3).any(is_real)).then(hint)
}

fn misuse(
    tokens: &[Token<'_>],
    statement: Statement<'_>,
    protected: &ProtectedColumn,
    named: &[&ProtectedColumn],
) -> Option<String> {
    let (column, domain) = (&protected.column, protected.domain.as_ref()?);
    let has_pseudonym = statement
        .params
        .iter()
        .flat_map(Param::values)
        .flatten()
        .any(|it| holds_pseudonym(it, domain));
    let is_foreign = |value: &Token<'_>| match value.text {
        "?" | "$" | ":" => !has_pseudonym,
        _ if value.is("'") || value.is("#") => !holds_pseudonym(value.text, domain),
        _ => {
            let mut others = named.iter().filter(|it| names(&it.column.name)(value)).peekable();
            others.peek().is_some() && others.all(|it| it.domain.as_ref() != Some(domain))
        }
    };
    let places = (0..tokens.len()).filter(|at| names(&column.name)(&tokens[*at]));
    let is_misused = places.filter(|at| !is_aggregated(&tokens[..*at])).any(|at| {
        let (before, after) = (unqualified(&tokens[..at]), &tokens[at + 1..]);
        let left = compared(before.iter().rev()).filter(|value| !value.is("@"));
        left.into_iter().chain(compared(after.iter())).any(is_foreign)
    });
    is_misused.then(|| {
        format!(
            "{}.{} is masked: it holds only pseudonyms ({domain}_ and 16 hex digits). Compare it \
             with one, or with a column masked as {domain}; your user gets a value's pseudonym with \
             `dqctl pseudonym VALUE --domain {domain}`",
            column.table.name, column.name
        )
    })
}

/// `HAVING count(email) > 1` compares a count, and not the column.
fn is_aggregated(before: &[Token<'_>]) -> bool {
    let mut earlier = unqualified(before).iter().rev();
    earlier.find(|it| !it.is("(") && !it.is("distinct")).is_some_and(|it| it.is("count"))
}

fn holds_pseudonym(text: &str, domain: &Domain) -> bool {
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.any(|word| word.parse::<Pseudonym>().is_ok_and(|it| it.domain() == domain))
}
