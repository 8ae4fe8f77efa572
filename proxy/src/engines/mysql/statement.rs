//! Sends a caller's statement, with its parameters.

use dq_api::{Error, ErrorCode};

use super::connection::Connection;
use super::error::{self, SessionError};
use super::guard::{lexemes, text_literal};
use super::params;
use crate::query::{Job, Statement};
use crate::sql::expand_lists;

/// MySQL recurses once for each assignment in a SET, and a long list would overrun its stack.
const MAX_ASSIGNMENTS: usize = 1000;

/// Sends the statement, with `prefix` before it, and reads the reply up to the first row. Returns
/// the notes about its parameters.
///
/// Text in a view has the collation of the session that created the view, and cannot be compared
/// with text in another one. That is usually the database's collation, with which dq starts, and
/// otherwise the server's default.
pub async fn start(
    connection: &mut Connection,
    job: Job<'_>,
    prefix: &str,
    statement: Statement<'_>,
) -> Result<Vec<String>, Error> {
    let collate = connection.server.collate_clause();
    let run = async {
        match send(connection, job, prefix, statement, &collate).await {
            Err(SessionError::Server(error)) if error.is_collation_conflict() => {
                connection.execute("SET NAMES utf8mb4").await?;
                send(connection, job, prefix, statement, "").await
            }
            outcome => outcome,
        }
    };
    run.await.map_err(|cause| error::for_caller(cause, statement.sql, job.deadline))
}

/// Has the server resolve the statement's names and check the account's privileges on them.
pub async fn compile(connection: &mut Connection, sql: &str) -> Result<(), SessionError> {
    match connection.prepare(sql).await {
        Err(SessionError::Server(error)) if error.is_collation_conflict() => {
            connection.execute("SET NAMES utf8mb4").await?;
            connection.prepare(sql).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}

/// `collate` gives a text literal the session's collation.
async fn send(
    connection: &mut Connection,
    job: Job<'_>,
    prefix: &str,
    statement: Statement<'_>,
    collate: &str,
) -> Result<Vec<String>, SessionError> {
    let Statement { sql, params } = statement;
    let prepared = connection.prepare(sql).await?;
    // A read-only transaction allows SET, USE, KILL and INTO OUTFILE, but none of them returns rows.
    if !prepared.returns_rows {
        let message = "the database does not take this for a query";
        return Err(ErrorCode::NotReadOnly.because(message).into());
    }
    statement.expect_params(prepared.placeholders.len(), "give one --param for each `?`")?;
    // The comment joins the database's log to dq's.
    let comment = format!("/* dq query={} */", job.query_id);
    if params.is_empty() {
        return connection.start(&format!("{comment} {prefix}{sql}")).await.map(|()| Vec::new());
    }
    let text = format!("{comment} {prefix}{}", expand_lists(statement, &lexemes(sql))?);
    // The protocol's prepared statements return binary values. SQL's EXECUTE returns the same text
    // as a query without parameters.
    let bound = params::bind(connection, statement, &prepared.placeholders, collate).await?;
    let names: Vec<_> = (1..=bound.literals.len()).map(|number| format!("@dq{number}")).collect();
    let values = names.iter().zip(bound.literals).map(|(name, it)| format!("{name} = {it}"));
    let assignments: Vec<_> = values.chain([format!("@dq = {}", text_literal(&text))]).collect();
    for batch in assignments.chunks(MAX_ASSIGNMENTS) {
        connection.start(&format!("SET {}", batch.join(", "))).await?;
    }
    connection.execute("PREPARE dq FROM @dq").await?;
    connection.start(&format!("{comment} EXECUTE dq USING {}", names.join(", "))).await?;
    Ok(bound.notes)
}
