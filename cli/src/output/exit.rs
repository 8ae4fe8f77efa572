//! How a command ends: its error, its notices and its exit status.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use dq_api::text::escape_controls;
use dq_api::{Error, ErrorCode};
use dq_common::root_cause;

/// Why a command stopped early. `?` converts a [`dq_api::Error`] to it, and also an [`io::Error`]
/// from writing to standard output.
#[derive(Debug)]
pub enum CommandError {
    Error(Error),
    /// An error, and the SQL that its position refers to.
    InSql(Box<Error>, String),
    /// The reader closed the pipe, as `| head` does.
    ClosedPipe,
}

impl CommandError {
    #[must_use]
    pub fn in_sql(self, sql: &str) -> Self {
        match self {
            Self::Error(error) => Self::InSql(Box::new(error), sql.to_owned()),
            other => other,
        }
    }
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Error(cannot_write("the output", &error)),
        }
    }
}

/// Prints the error, if there is one, and returns the exit status. A closed pipe counts as success.
pub fn finish(result: Result<(), CommandError>) -> ExitCode {
    let (error, sql) = match &result {
        Ok(()) | Err(CommandError::ClosedPipe) => return ExitCode::SUCCESS,
        Err(CommandError::Error(error)) => (error, None),
        Err(CommandError::InSql(error, sql)) => (&**error, Some(sql.as_str())),
    };
    // If standard error is closed too, only the exit status can report the error.
    let _ = super::write_error(&mut io::stderr().lock(), error, sql);
    error.code.exit_status().into()
}

/// Prints a note on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn notice(text: &str) {
    let _ = writeln!(io::stderr().lock(), "note: {}", escape_controls(text));
}

pub fn cannot_write(what: &str, error: &io::Error) -> Error {
    let message = format!("cannot write {what}: {}", root_cause(error));
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            ErrorCode::TooLarge.because(message).with_hint("free some space, or ask for less")
        }
        _ => ErrorCode::BadRequest.because(message),
    }
}
