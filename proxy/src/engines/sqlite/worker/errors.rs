//! Translates SQLite's errors for the caller.

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::{Error, ErrorCode};
use rusqlite::ErrorCode as Sqlite;

use super::file::MAX_HEAP_BYTES;
use crate::engines::Finding;
use crate::engines::sqlite::guard;
use crate::engines::sqlite::protocol::{MAX_REPLY_FRAME_BYTES, WorkerError};

/// SQLite's message is cut to this length, because it can quote a whole value.
const MAX_MESSAGE_BYTES: usize = 1 << 10;
const HANDLE_LESS: &str = "filter or aggregate to handle less at once";

pub fn out_of_temporary_space() -> Error {
    ErrorCode::TooLarge.because("the query needs too much temporary space").with_hint(HANDLE_LESS)
}

pub fn row_too_large() -> Error {
    let message = format!("a row or value is over the limit of {} MiB", MAX_ROW_BYTES >> 20);
    ErrorCode::TooLarge.because(message).with_hint("select less of it, with substr() or length()")
}

pub fn names_too_large() -> Error {
    let limit = MAX_REPLY_FRAME_BYTES >> 20;
    ErrorCode::TooLarge
        .because(format!("the names of the columns are over {limit} MiB"))
        .with_hint("select fewer columns, or give them short names with AS")
}

pub fn name_is_not_utf8() -> Error {
    ErrorCode::QueryError
        .because("the query uses a column whose name or type is not UTF-8")
        .with_hint("name the other columns, and do not use `*`")
}

pub fn not_a_read() -> Error {
    let error = ErrorCode::NotReadOnly.because("SQLite refused a statement that is not one read");
    error.with_hint("dq only reads: send one SELECT")
}

pub fn message(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}

impl From<rusqlite::Error> for WorkerError {
    fn from(error: rusqlite::Error) -> Self {
        let message = dq_api::text::shorten(&message(&error), MAX_MESSAGE_BYTES).into_owned();
        Self::ForCaller(match error.sqlite_error_code() {
            Some(Sqlite::OutOfMemory) => {
                let message =
                    format!("the query needs over {} MiB of memory", MAX_HEAP_BYTES >> 20);
                ErrorCode::TooLarge.because(message).with_hint(HANDLE_LESS)
            }
            Some(Sqlite::TooBig) => row_too_large(),
            Some(Sqlite::DiskFull) => out_of_temporary_space(),
            Some(Sqlite::ReadOnly | Sqlite::AuthorizationForStatementDenied) => not_a_read(),
            Some(Sqlite::DatabaseBusy | Sqlite::DatabaseLocked) => {
                let locked = ErrorCode::Unavailable.because("a writer has locked the database");
                locked.with_hint("try again in a few seconds")
            }
            Some(
                code @ (Sqlite::DatabaseCorrupt | Sqlite::SystemIoFailure | Sqlite::CannotOpen),
            ) => {
                let remedy =
                    "run `PRAGMA integrity_check` on the file, and let dq write in TMPDIR or /tmp";
                return Self::ForOperator(Finding::fault(
                    format!("SQLite reports {code:?}"),
                    remedy,
                ));
            }
            _ if error == rusqlite::Error::MultipleStatement => not_a_read(),
            _ if message.ends_with("syntax error") || message == "incomplete input" => {
                ErrorCode::SyntaxError.because(message)
            }
            _ => ErrorCode::QueryError.because(message),
        })
    }
}

/// Translates the error of a statement whose text ends with the caller's `sql`, and adds the
/// error's position in `sql`.
pub fn in_query(error: rusqlite::Error, sql: &str) -> WorkerError {
    let offset = match &error {
        rusqlite::Error::SqlInputError { offset, sql: whole, .. } => usize::try_from(*offset)
            .ok()
            .and_then(|offset| (offset + sql.len()).checked_sub(whole.len())),
        // SQLite gives no position for a missing table.
        _ => missing_table(&error).and_then(|table| offset_of(&table, sql)),
    };
    match (error.into(), offset) {
        (WorkerError::ForCaller(error), Some(offset)) => error.at(sql, offset).into(),
        (failure, _) => failure,
    }
}

pub fn missing_table(error: &rusqlite::Error) -> Option<String> {
    let message = message(error);
    let name = message.strip_prefix("no such table: ")?;
    let in_main = name.get(..5).is_some_and(|schema| schema.eq_ignore_ascii_case("main."));
    name.get(if in_main { 5 } else { 0 }..).map(String::from)
}

/// The offset at which `sql` first uses `name`, other than as the qualifier of another name.
pub fn offset_of(name: &str, sql: &str) -> Option<usize> {
    let lexemes = guard::lexemes(sql);
    let qualifies = |index: usize| lexemes.get(index + 1).is_some_and(|next| next.is("."));
    let mut places = lexemes.iter().enumerate().filter(|(index, _)| !qualifies(*index));
    let (_, found) = places.find(|(_, lexeme)| lexeme.unquoted().eq_ignore_ascii_case(name))?;
    Some(found.at)
}
