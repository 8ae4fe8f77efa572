//! Reads a statement's warnings. The server only warns where it has cut a result or guessed a value.

use dq_api::query::Param;
use dq_api::{Error, ErrorCode};

use super::connection::Connection;
use super::error::SessionError;

/// The server cut a result short or replaced a value with NULL, because of GROUP_CONCAT's length,
/// `max_allowed_packet`, or the limits on examined rows and recursion.
const TRUNCATION: &[&str] = &["1256", "1260", "1301", "1931"];
/// A division by zero, whose result is defined as NULL, and advice on indexes and spelling.
const HARMLESS: &[&str] = &["1365", "1739", "3170", "3719", "3720", "3752"];
/// Without its own LIMIT, the statement would be cut at `sql_select_limit`.
const SHOW_WARNINGS: &str = "SHOW WARNINGS LIMIT 65535";

/// Fails with `too_large` if the result was cut. Otherwise returns notes for the caller.
pub async fn check(
    connection: &mut Connection,
    params: &[Param],
) -> Result<Vec<String>, SessionError> {
    let (mut kept, mut cut, mut note) = (0_u64, None, None);
    let read = connection.for_each_row(SHOW_WARNINGS, |[level, code, message]| {
        kept += 1;
        if TRUNCATION.contains(&code.as_str()) {
            cut.get_or_insert(message);
        } else if level == "Warning" && !is_harmless(&code, &message) {
            note.get_or_insert_with(|| describe(&message, params));
        }
        Ok(())
    });
    read.await?;
    if let Some(message) = cut {
        return Err(cut_short(&message).into());
    }
    let raised = connection.fetch::<1>("SHOW COUNT(*) WARNINGS").await?;
    let lost =
        raised.iter().any(|[count]| count.parse().is_ok_and(|count| kept < count)).then(|| {
            format!(
                "the database kept only the first {kept} of this query's warnings, \
             so dq cannot tell whether it cut a value or made one NULL"
            )
        });
    Ok(note.into_iter().chain(lost).collect())
}

fn is_harmless(code: &str, message: &str) -> bool {
    HARMLESS.contains(&code) || message.contains(" is deprecated")
}

fn cut_short(message: &str) -> Error {
    ErrorCode::TooLarge
        .because(format!("the database cut the result short: {message}"))
        .with_hint("build shorter values, or read fewer rows")
}

fn describe(message: &str, params: &[Param]) -> String {
    let warning = without_values(message);
    let is_quoted = |param: &Param| {
        param.values().into_iter().flatten().any(|it| message.contains(&format!(": '{it}'")))
    };
    match params.iter().position(is_quoted) {
        Some(index) => {
            format!(
                "parameter {} does not fit its type, so rows may be wrong: {warning}",
                index + 1
            )
        }
        None => format!("the database went on with NULL, zero or a part of a value: {warning}"),
    }
}

/// The words before the first value in a message such as `Truncated incorrect DOUBLE value: 'abc'`.
/// The value can come from a row or a column that a view hides.
fn without_values(message: &str) -> &str {
    let is_value = |word: &str| !word.starts_with(|first: char| first.is_ascii_alphabetic());
    let text = message.split([':', '\'', '"', '(']).next().unwrap_or_default();
    let words = text.split_inclusive(' ').take_while(|word| !is_value(word));
    text[..words.map(str::len).sum()].trim_end()
}
