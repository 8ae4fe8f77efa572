//! Runs a caller's statement, in a read-only transaction of its own.

use std::sync::Arc;

use dq_api::Error;

use super::error::Failure;
use super::execution::{PREPARED, Request};
use super::rows::Rows;
use super::session::{Session, Transaction};
use super::{guard, params};
use crate::query::{Job, RowMemory, Statement, list_numbers};
use crate::sql::{Kind, check_lists};

/// `prefix` goes before the statement, on a line of its own.
pub async fn start(
    session: Arc<Session>,
    job: Job<'_>,
    prefix: Option<&str>,
    statement: Statement<'_>,
) -> Result<Rows, Error> {
    let mut lexemes = guard::lexemes(statement.sql);
    // Trino refuses a closing semicolon.
    let mut sql = statement.sql;
    while let Some(semicolon) = lexemes.pop_if(|last| last.is(";")) {
        sql = &sql[..semicolon.at];
    }
    let statement = Statement { sql, ..statement };
    let placeholders = lexemes.iter().filter(|lexeme| lexeme.kind == Kind::Placeholder);
    statement.expect_params(placeholders.count(), "give one --param for each `?`")?;
    check_lists(statement, &lexemes, 1..)?;

    // `first_line` is the line of Trino's text on which the caller's text starts.
    let error = |failure: Failure, first_line: Option<usize>| {
        let place = failure.location().zip(first_line);
        let at =
            place.and_then(|((line, column), first)| offset(sql, line.checked_sub(first)?, column));
        let error = session.error(failure);
        match at {
            Some(at) => error.at(sql, at),
            None => error,
        }
    };
    let transaction = Arc::clone(&session).begin().await.map_err(|it| error(it, None))?;
    let with_prefix = |sql: &str| Vec::from_iter(prefix.into_iter().chain([sql])).join("\n");
    if statement.params.is_empty() {
        let request = Request { sql: &with_prefix(sql), prepared: None };
        let first_line = 1 + usize::from(prefix.is_some());
        return run(&transaction, job, request).await.map_err(|it| error(it, Some(first_line)));
    }
    let bound = params::bind(&transaction, statement, &lexemes).await;
    let bound = bound.map_err(|it| error(it, Some(1)))?;
    let execute = format!("EXECUTE {PREPARED} USING {}", bound.literals.join(","));
    let request = Request { sql: &with_prefix(&execute), prepared: Some(&bound.sql) };
    run(&transaction, job, request).await.map_err(|failure| {
        let is_elsewhere = failure.name() == Some("INVALID_LITERAL")
            || list_numbers(statement.params).next().is_some();
        error(failure, (!is_elsewhere).then_some(1))
    })
}

async fn run(
    transaction: &Transaction,
    job: Job<'_>,
    request: Request<'_>,
) -> Result<Rows, Failure> {
    Rows::start(transaction.start(request, RowMemory::charged_to(Some(job.row_memory))).await?)
        .await
}

/// The byte of `sql` at a column, which counts characters from 1, of a line, which counts from 0.
fn offset(sql: &str, line: usize, column: usize) -> Option<usize> {
    let start: usize = sql.split_inclusive('\n').take(line).map(str::len).sum();
    let offsets = sql[start..].char_indices().map(|(at, _)| start + at);
    offsets.chain([sql.len()]).nth(column.checked_sub(1)?)
}
