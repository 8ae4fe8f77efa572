//! Reads the SQL from an argument, a file or standard input, and builds the request.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::sync::mpsc;
use std::time::Duration;

use dq_api::limits::{MAX_REQUEST_BYTES, MAX_SQL_BYTES};
use dq_api::query::QueryRequest;
use dq_api::{Error, ErrorCode};

use super::args::Statement;
use super::input;
use super::params::SPLIT_HINT;
use crate::client::env_var;
use crate::output::CommandError;

/// How long to wait for standard input when no argument said to read it. Agents' shells often leave
/// it open without writing to it.
const IMPLICIT_STDIN_TIMEOUT: Duration = Duration::from_secs(2);

pub fn request(statement: Statement) -> Result<QueryRequest, Error> {
    let given = read(&statement)?;
    let sql = strip_code_fence(given.trim_start_matches('\u{FEFF}'));
    if sql.trim().is_empty() {
        return Err(no_sql());
    }
    let request = QueryRequest {
        sql: sql.to_owned(),
        params: statement.params.read()?,
        source: statement.target.source(),
        role: statement.target.role(),
        max_rows: None,
        timeout_ms: statement.timeout.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
        reason: statement.reason,
        session: env_var("DQ_SESSION"),
    };
    // A server that refuses a long request can close the connection before dq reads why.
    if serde_json::to_vec(&request).is_ok_and(|json| json.len() > MAX_REQUEST_BYTES) {
        let message =
            format!("the query and its parameters are over {} MiB", MAX_REQUEST_BYTES >> 20);
        return Err(ErrorCode::TooLarge.because(message).with_hint(SPLIT_HINT));
    }
    Ok(request)
}

/// Attaches the request's SQL to an error, and adds a hint if the shell seems to have removed a
/// placeholder.
pub fn with_sql_context(failure: impl Into<CommandError>, request: &QueryRequest) -> CommandError {
    let lost_placeholder = !request.params.is_empty() && !request.sql.contains(['$', '?']);
    match failure.into() {
        CommandError::Error(error) if lost_placeholder && error.code == ErrorCode::SyntaxError => {
            error.with_hint("the shell removes $1 inside \"…\": put the SQL in '…'").into()
        }
        CommandError::Error(error) if refuses_lists(&error) => {
            ErrorCode::BadRequest.because("the proxy is too old for --param-file").into()
        }
        other => other,
    }
    .in_sql(&request.sql)
}

/// Release 0.1.0 reads every parameter as a string, in the proxy and in the relay.
fn refuses_lists(error: &Error) -> bool {
    error.code == ErrorCode::BadRequest && error.message.contains("sequence, expected a string")
}

fn read(statement: &Statement) -> Result<String, Error> {
    let wrong = |message: &str, hint: &str| ErrorCode::BadRequest.because(message).with_hint(hint);
    match (statement.words.as_slice(), &statement.file) {
        ([], Some(path)) if path.as_os_str() == "-" => read_input(),
        ([], Some(path)) => decode(&path.display().to_string(), File::open(path)),
        ([], None) => read_implicit_input(),
        ([dash], None) if dash == "-" => read_input(),
        ([sql], None) => Ok(sql.clone()),
        (_, None) => Err(wrong(
            "the SQL came as several arguments",
            "put it in one pair of quotes, or send it on standard input with `-`",
        )),
        (_, Some(_)) => Err(wrong("both SQL and --file were given", "give one of them")),
    }
}

fn read_input() -> Result<String, Error> {
    decode("standard input", Ok(io::stdin()))
}

fn read_implicit_input() -> Result<String, Error> {
    if io::stdin().is_terminal() {
        return Err(no_sql());
    }
    let (sender, input) = mpsc::channel();
    let reader = std::thread::Builder::new().spawn(move || sender.send(read_input()).is_ok());
    reader.ok().and_then(|_| input.recv_timeout(IMPLICIT_STDIN_TIMEOUT).ok()).ok_or_else(no_sql)?
}

fn decode(name: &str, input: io::Result<impl Read>) -> Result<String, Error> {
    let sql = input::read_text(name, input, MAX_SQL_BYTES)?.ok_or_else(|| {
        let message = format!("{name} is over the limit of {MAX_SQL_BYTES} bytes of SQL");
        ErrorCode::TooLarge.because(message).with_hint("split the query")
    })?;
    // If lines end in CR alone, SQLite would treat everything after a `--` as part of the comment.
    Ok(if sql.contains("--") && !sql.contains('\n') { sql.replace('\r', "\n") } else { sql })
}

fn no_sql() -> Error {
    ErrorCode::BadRequest
        .because("no SQL was given")
        .with_hint("give it in quotes, or with --file FILE, or `-` to wait for standard input")
}

/// Removes a Markdown code fence or code span around the SQL. No statement starts with a backtick
/// or a tilde.
fn strip_code_fence(text: &str) -> &str {
    const FIRST_WORDS: [&str; 5] = ["select", "with", "values", "table", "explain"];
    let trimmed = text.trim();
    let Some(mark) = trimmed.chars().next().filter(|mark| matches!(mark, '`' | '~')) else {
        return text;
    };
    let opened = trimmed.trim_start_matches(mark);
    let fence = &trimmed[..trimmed.len() - opened.len()];
    let inside = opened.strip_suffix(fence).unwrap_or(opened).trim_start();
    let is_language = |word: &str| {
        let is_beside_fence = opened.lines().next().is_some_and(|line| line.trim() == word);
        let word = word.to_lowercase();
        word.chars().all(char::is_alphanumeric)
            && (word.contains("sql")
                || (is_beside_fence && fence.len() >= 3 && !FIRST_WORDS.contains(&&*word)))
    };
    match inside.split_once(char::is_whitespace) {
        Some((word, rest)) if is_language(word) => rest.trim(),
        _ => inside.trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_fence_comes_off() {
        for fenced in [
            "```sql\nSELECT `a`\n```\n",
            "\r\n``` PostgreSQL\r\nSELECT `a`\r\n```\r\n",
            "```\nSELECT `a`\n```",
            "````sqlite\nSELECT `a`\n````",
            "~~~mysql\nSELECT `a`\n~~~",
            "```trino\nSELECT `a`\n```",
            "```sql SELECT `a````",
            "```sql\nSELECT `a`",
            "``SELECT `a` ``",
        ] {
            assert_eq!(strip_code_fence(fenced), "SELECT `a`", "{fenced:?}");
        }
    }

    #[test]
    fn other_sql_is_left_as_it_is() {
        let sql = "\nSELECT '\r\n```\r\n' AS `a`";
        assert_eq!(strip_code_fence(sql), sql);
    }
}
