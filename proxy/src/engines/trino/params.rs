//! Binds parameters. Trino converts no text to a number or a date by itself, so dq first asks which
//! type each placeholder needs.

use dq_api::query::Param;
use dq_api::{Error, ErrorCode};

use super::error::Failure;
use super::execution::{PREPARED, Request};
use super::session::Transaction;
use super::{literal, types};
use crate::query::{RowMemory, Statement};
use crate::sql::{Kind, Lexeme};

const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%"];
/// A shorter list is written out, which lets Trino hand the filter to the catalog's own database.
const LONG_LIST: usize = 1_000;

pub struct Bound {
    /// The caller's SQL. Only the placeholders of lists are changed.
    pub sql: String,
    /// One for each placeholder of `sql`.
    pub literals: Vec<String>,
}

/// `statement` has one parameter for each placeholder among its `lexemes`.
pub async fn bind(
    transaction: &Transaction,
    statement: Statement<'_>,
    lexemes: &[Lexeme<'_>],
) -> Result<Bound, Failure> {
    let Statement { sql, params } = statement;
    let types = expected_types(transaction, statement, lexemes).await?;
    let (mut bound, mut copied) = (Bound { sql: String::new(), literals: Vec::new() }, 0);
    let placeholders = lexemes.iter().filter(|lexeme| lexeme.kind == Kind::Placeholder);
    for (number, ((placeholder, param), type_name)) in
        (1..).zip(placeholders.zip(params).zip(types))
    {
        bound.sql += &sql[copied..placeholder.at];
        copied = placeholder.end();
        let long = param.as_list().filter(|values| values.len() > LONG_LIST);
        if let Some((subquery, literal)) = long.and_then(|it| literal::long_list(&type_name, it)) {
            bound.sql += &subquery;
            bound.literals.push(literal);
            continue;
        }
        let values = param.values();
        bound.sql += &vec!["?"; values.len()].join(",");
        for value in values {
            let literal = value.map_or(Some("NULL".into()), |text| literal::of(&type_name, text));
            let unfit = || {
                let message = format!("parameter {number} must be a number");
                Error::at(ErrorCode::QueryError.because(message), sql, placeholder.at)
            };
            bound.literals.push(literal.ok_or_else(unfit)?);
        }
    }
    bound.sql += &sql[copied..];
    Ok(bound)
}

/// The name of the type that each placeholder needs. It is `unknown` if any type will do.
async fn expected_types(
    transaction: &Transaction,
    Statement { sql, params }: Statement<'_>,
    lexemes: &[Lexeme<'_>],
) -> Result<Vec<String>, Failure> {
    // Trino cannot type `price * ?`, which could also multiply an interval. So it is not asked about
    // a number beside an operator.
    let (mut probe, mut is_operand) = (sql.to_owned(), Vec::new());
    let placeholders = lexemes.iter().enumerate().filter(|(_, it)| it.kind == Kind::Placeholder);
    for ((index, placeholder), param) in placeholders.zip(params) {
        let mut around = lexemes.iter().skip(index.saturating_sub(1)).take(3);
        let is_number =
            matches!(param, Param::Value(Some(text)) if literal::number(text).is_some());
        is_operand.push(is_number && around.any(|lexeme| lexeme.is_any(ARITHMETIC)));
        if is_operand.last() == Some(&true) {
            probe.replace_range(placeholder.at..placeholder.end(), "1");
        }
    }
    let mut described: Vec<(usize, String)> = Vec::new();
    if is_operand.contains(&false) {
        let request =
            Request { sql: &format!("DESCRIBE INPUT {PREPARED}"), prepared: Some(&probe) };
        described = transaction.start(request, RowMemory::default()).await?.collect().await?;
        described.sort();
    }
    let mut described = described.iter().map(|(_, declared)| types::split(declared).0);
    let types =
        is_operand.iter().map(|is| if *is { Some("decimal".into()) } else { described.next() });
    types.collect::<Option<_>>().ok_or_else(|| Failure::malformed("too few parameter types"))
}
