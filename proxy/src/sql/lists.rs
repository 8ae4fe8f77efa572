//! List parameters, for the dialects that have no array to bind and write `IN (?)`.

use dq_api::query::Param;
use dq_api::{Error, ErrorCode};

use super::{Kind, Lexeme};
use crate::query::Statement;

/// For a dialect whose placeholders are all `?`: the SQL with a `?` for each value of each list.
/// [`Param::values`] gives the values to bind to them.
pub fn expand_lists(statement: Statement<'_>, lexemes: &[Lexeme]) -> Result<String, Error> {
    check_lists(statement, lexemes, 1..)?;
    let (mut expanded, mut copied) = (String::new(), 0);
    let placeholders = lexemes.iter().filter(|lexeme| lexeme.kind == Kind::Placeholder);
    for (placeholder, param) in placeholders.zip(statement.params) {
        expanded += &statement.sql[copied..placeholder.end()];
        expanded.extend(param.values().iter().skip(1).map(|_| ",?"));
        copied = placeholder.end();
    }
    Ok(expanded + &statement.sql[copied..])
}

/// Fails unless each list's placeholder is alone in `IN (…)`. `numbers` has the parameter of each
/// placeholder, counted from 1.
pub fn check_lists(
    Statement { sql, params }: Statement<'_>,
    lexemes: &[Lexeme],
    numbers: impl IntoIterator<Item = usize>,
) -> Result<(), Error> {
    let placeholders = lexemes.iter().enumerate().filter(|(_, it)| it.kind == Kind::Placeholder);
    for ((index, placeholder), number) in placeholders.zip(numbers) {
        let param = number.checked_sub(1).and_then(|position| params.get(position));
        let is_alone = matches!(&lexemes[..index], [.., word, open] if word.is("IN") && open.is("("))
            && lexemes.get(index + 1).is_some_and(|close| close.is(")"));
        if matches!(param, Some(Param::List(_))) && !is_alone {
            return Err(misplaced_list(number, "IN (?)").at(sql, placeholder.at));
        }
    }
    Ok(())
}

/// `usage` is how the dialect compares a value with a list.
pub fn misplaced_list(number: usize, usage: &str) -> Error {
    ErrorCode::QueryError
        .because(format!("parameter {number} is a list, and the query uses it as one value"))
        .with_hint(format!("write `column {usage}`"))
}
