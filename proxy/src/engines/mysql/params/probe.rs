//! Learns from MariaDB what a placeholder is compared with.
//!
//! MariaDB reports no types for placeholders, but it names both types when it refuses a comparison.
//! So dq prepares a copy of the statement in which the placeholder is a value that cannot be
//! compared, and reads the error. The copy is never run.

use std::collections::HashMap;

use super::placeholder::{Placeholder, Span};
use super::value::{Shape, Target};
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::{ServerError, SessionError};

/// MariaDB compares a point only with strings.
const NUMBER_PROBE: &str = "POINT(0, 0)";
/// Two collations that conflict give a string without one, which no other string can be compared with.
const STRING_PROBE: &str = "CONCAT(CAST(1 AS CHAR CHARACTER SET utf8mb4), \
    CAST(1 AS CHAR CHARACTER SET utf8mb4 COLLATE utf8mb4_swedish_ci))";
/// The server parses the whole statement for each probe. An IN list needs only one.
const MAX_PROBES: usize = 200;
const EXACT_TYPES: &[&str] =
    &["bit", "boolean", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal"];
const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "MOD", "DIV"];
/// These return one of their operands, and do not compare them.
const CHOICES: &[&str] = &["coalesce", "ifnull", "if", "case", "UNION", "INTERSECT", "EXCEPT"];

pub struct Prober<'a> {
    sql: &'a str,
    /// By the start of the placeholder's span and the shape of its value.
    results: HashMap<(usize, Shape), Target>,
    /// The offsets of the placeholders that were found to be exact numbers. Later probes have a
    /// number there, or the server would take `d BETWEEN ? AND …` for a comparison of doubles.
    exact: Vec<usize>,
}

impl<'a> Prober<'a> {
    pub fn new(sql: &'a str) -> Self {
        Self { sql, results: HashMap::new(), exact: Vec::new() }
    }

    /// Placeholders must be asked about in the order in which they stand.
    pub async fn target(
        &mut self,
        connection: &mut Connection,
        place: Placeholder,
        shape: Shape,
    ) -> Result<Target, SessionError> {
        let key = (place.span.start, shape);
        let target = match self.results.get(&key) {
            _ if shape == Shape::Other => Target::Text,
            Some(target) => *target,
            None if self.results.len() == MAX_PROBES => Target::Unknown,
            None => {
                let target = self.probe(connection, place.span, shape).await?;
                *self.results.entry(key).or_insert(target)
            }
        };
        // A list's placeholder is asked about once for each of its values.
        if target == Target::Exact && self.exact.last() != Some(&place.at) {
            self.exact.push(place.at);
        }
        Ok(target)
    }

    async fn probe(
        &self,
        connection: &mut Connection,
        span: Span,
        shape: Shape,
    ) -> Result<Target, SessionError> {
        let error = refusal(connection, &self.sql_with(span, NUMBER_PROBE)).await?;
        if let Some(target) = error.and_then(|error| target_in_type_conflict(&error.message)) {
            return Ok(target);
        }
        if !matches!(shape, Shape::Hex | Shape::LongDecimal) {
            return Ok(Target::Text);
        }
        let error = refusal(connection, &self.sql_with(span, STRING_PROBE)).await?;
        Ok(match error.filter(|error| error.is_collation_conflict()) {
            Some(error) if names_binary(&error.message) => Target::Bytes,
            // The server names no collations if there are more than three operands.
            Some(error) if error.message.contains('(') => Target::Text,
            _ => Target::Unknown,
        })
    }

    /// The statement with `value` in place of `span`. Values are set off by parentheses, because a
    /// space would turn the minus signs of `--?` into a comment.
    fn sql_with(&self, span: Span, value: &str) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for &at in self.exact.iter().take_while(|at| **at < span.start) {
            text.extend([&self.sql[copied..at], "(0)"]);
            copied = at + 1;
        }
        text.extend([&self.sql[copied..span.start], "(", value, ")", &self.sql[span.end..]]);
        text
    }
}

async fn refusal(
    connection: &mut Connection,
    sql: &str,
) -> Result<Option<Box<ServerError>>, SessionError> {
    match connection.prepare(sql).await {
        Err(SessionError::Server(error)) => Ok(Some(error)),
        outcome => outcome.map(|_| None),
    }
}

/// Reads `Illegal mix of collations (binary,IMPLICIT) and (utf8mb4_bin,NONE)`. Another placeholder
/// among the operands is listed too, but is not a binary value.
fn names_binary(message: &str) -> bool {
    message.replace("(binary,IGNORABLE)", "").contains("(binary,")
}

/// Reads `Illegal parameter data types bit and point for operation '='`.
fn target_in_type_conflict(message: &str) -> Option<Target> {
    let rest = message.strip_prefix("Illegal parameter data types ")?;
    let (types, operation) = rest.split_once(" for operation ")?;
    let other = types.strip_suffix(" and point").or_else(|| types.strip_prefix("point and "))?;
    let operation = operation.trim_matches('\'');
    Some(match other.trim_end_matches(" unsigned") {
        "decimal" | "bigint" if ARITHMETIC.contains(&operation) => Target::WideOperand,
        _ if ARITHMETIC.contains(&operation) => Target::Operand,
        name if EXACT_TYPES.contains(&name) && CHOICES.contains(&operation) => Target::Operand,
        name if EXACT_TYPES.contains(&name) => Target::Exact,
        "float" => Target::Float,
        _ => Target::Text,
    })
}
