//! Sends a caller's statement, with its parameters.

use dq_api::query::Cell;
use dq_api::{Error, ErrorCode};

use super::connection::Connection;
use super::error;
use super::field::Field;
use crate::query::{Job, Statement};

/// Sends the statement, with `prefix` before it, and reads the reply up to the first row.
pub async fn start(
    connection: &mut Connection,
    job: Job<'_>,
    prefix: &str,
    statement: Statement<'_>,
) -> Result<(), Error> {
    let Statement { sql, params } = statement;
    let failed = |cause| error::for_caller(cause, sql, job.deadline);
    let prepared = connection.prepare(sql).await.map_err(failed)?;
    // A read-only transaction allows SET, USE, KILL and INTO OUTFILE, but none of them returns
    // rows.
    if !prepared.returns_rows {
        return Err(ErrorCode::NotReadOnly.because("the database does not take this for a query"));
    }
    statement.expect_params(prepared.placeholders.len(), "give one --param for each `?`")?;
    // The comment joins the database's log to dq's.
    let comment = format!("/* dq query={} */", job.query_id);
    let text = format!("{comment} {prefix}{sql}");
    if params.is_empty() {
        return connection.start(&text).await.map_err(failed);
    }
    // The protocol's prepared statements return binary values. SQL's EXECUTE returns the same text
    // as a query without parameters.
    let names: Vec<_> = (1..=params.len()).map(|number| format!("@dq{number}")).collect();
    let values =
        params.iter().zip(&prepared.placeholders).map(|(value, place)| literal(value, place));
    let assignments: String =
        names.iter().zip(values).map(|(name, value)| format!(", {name} = {value}")).collect();
    let run = async {
        connection.execute(&format!("SET @dq = {}{assignments}", text_literal(&text))).await?;
        connection.execute("PREPARE dq FROM @dq").await?;
        connection.start(&format!("{comment} EXECUTE dq USING {}", names.join(", "))).await
    };
    run.await.map_err(failed)
}

fn literal(value: &Cell, place: &Field) -> String {
    let Some(text) = value else { return "NULL".into() };
    // MySQL refuses text for `LIMIT ?` and similar placeholders.
    match text.parse::<u64>() {
        Ok(number) if place.is_integer() => number.to_string(),
        _ => text_literal(text),
    }
}

/// A string literal in hex, so that nothing in it needs escaping.
fn text_literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}
