//! What can go wrong on a connection, and what the caller is told of it.

use std::time::Duration;
use std::{fmt, io};

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};

use super::wire::{malformed, take_text};
use crate::engines::Job;
use crate::engines::net::{TRY_AGAIN, unavailable};

/// A message can quote a whole value.
const MAX_TEXT_BYTES: usize = 1_000;
/// The server's clock and dq's need not tick alike.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
const QUERY_CANCELED: &str = "57014";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Link(#[from] io::Error),
    #[error("{0}")]
    Server(Box<ServerError>),
    /// It is put in the caller's terms already.
    #[error(transparent)]
    Told(Box<Error>),
    #[error("a row is larger than the limit of {} MiB", MAX_ROW_BYTES >> 20)]
    RowTooLarge,
    #[error("the query takes {wanted} parameter{}, and got {given}", if *wanted == 1 { "" } else { "s" })]
    ParameterCount { wanted: usize, given: usize },
}

/// Its text can quote rows, so only that of a login or a fixed statement may be logged.
#[derive(Debug, Default)]
pub struct ServerError {
    pub sqlstate: String,
    pub ends_session: bool,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
    position: Option<u32>,
}

impl From<bytes::TryGetError> for Failure {
    fn from(_: bytes::TryGetError) -> Self {
        malformed().into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Told(error.into())
    }
}

impl Failure {
    /// Reads an ErrorResponse. `added` is how many characters dq put before the caller's text.
    pub fn from_server(mut body: &[u8], added: usize) -> Self {
        let mut error = ServerError::default();
        while let Some(field) = body.split_off_first() {
            let text = shorten(&take_text(&mut body), MAX_TEXT_BYTES).into_owned();
            match field {
                b'S' | b'V' => error.ends_session = matches!(text.as_str(), "FATAL" | "PANIC"),
                b'C' => error.sqlstate = text,
                b'M' => error.message = text,
                b'D' => error.detail = Some(text),
                b'H' => error.hint = Some(text),
                b'P' => {
                    let own = text.parse().ok().and_then(|at: usize| at.checked_sub(added));
                    error.position = own.filter(|at| *at > 0).and_then(|at| at.try_into().ok());
                }
                _ => {}
            }
        }
        Self::Server(Box::new(error))
    }

    pub fn for_caller(self, job: &Job) -> Error {
        self.explain(job.deadline, || job.timed_out())
    }

    pub fn explain(
        self,
        deadline: tokio::time::Instant,
        timed_out: impl FnOnce() -> Error,
    ) -> Error {
        match self {
            Self::Link(cause) => {
                tracing::warn!(%cause, "lost a connection to a source");
                unavailable("the connection to the database was lost")
            }
            Self::Server(error) => {
                let late = tokio::time::Instant::now() + CLOCK_SLACK >= deadline;
                let sqlstate = Some(error.sqlstate.clone());
                let stopped = error.sqlstate == QUERY_CANCELED && late;
                Error { sqlstate, ..if stopped { timed_out() } else { error.into_error() } }
            }
            Self::Told(error) => *error,
            Self::RowTooLarge => ErrorCode::TooLarge
                .because(self.to_string())
                .with_hint("select fewer columns, or a part of the long one: left(column, 1000)"),
            Self::ParameterCount { .. } => ErrorCode::BadRequest
                .because(self.to_string())
                .with_hint("write placeholders as $1, $2, … and give one --param for each"),
        }
    }
}

impl ServerError {
    fn code(&self) -> ErrorCode {
        match (self.sqlstate.as_str(), self.sqlstate.get(..2).unwrap_or_default()) {
            _ if self.ends_session => ErrorCode::Unavailable,
            ("42601", _) => ErrorCode::SyntaxError,
            ("42501", _) => ErrorCode::PermissionDenied,
            ("25006", _) => ErrorCode::NotReadOnly,
            // The role's `temp_file_limit`.
            ("53400", _) => ErrorCode::TooLarge,
            // A lock, a link, a conflict with recovery, resources, an administrator, the system.
            ("55P03", _) | (_, "08" | "40" | "53" | "57" | "58") => ErrorCode::Unavailable,
            _ => ErrorCode::QueryError,
        }
    }

    fn into_error(self) -> Error {
        let error = self.code().because(self.to_string());
        let own_hint = match error.code {
            ErrorCode::PermissionDenied => Some("`dq schema` shows what this role may read"),
            ErrorCode::Unavailable => Some(TRY_AGAIN),
            _ => None,
        };
        Error { hint: own_hint.map(String::from).or(self.hint), position: self.position, ..error }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({})", detail.trim_end_matches('.')))
    }
}
