//! The server's errors, and what the caller is told of them.

use std::fmt;
use std::time::Duration;

use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};

use super::masks;
use super::wire::take_text;
use crate::engines::masks::not_in_force;
use crate::engines::shared::error::{self, MAX_MESSAGE_BYTES, SEE_SCHEMA, TRY_AGAIN};
use crate::query::Deadline;

/// The server's timeout can fire this much before dq's, because their clocks differ.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
const QUERY_CANCELED: &str = "57014";

pub type SessionError = error::SessionError<ServerError>;

#[derive(Debug, Default)]
pub struct ServerError {
    pub sqlstate: String,
    pub ends_session: bool,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
    position: Option<u32>,
    /// The statement of dq's own that failed. It is `None` for a login or a caller's statement.
    own_statement: Option<String>,
}

pub fn for_caller(cause: SessionError, deadline: Deadline) -> Error {
    cause.for_caller(|error| {
        let is_missing = matches!(error.sqlstate.as_str(), "42P01" | "42501");
        if is_missing && error.own_statement.as_deref().is_some_and(masks::is_search_path_step) {
            return not_in_force();
        }
        let sqlstate = Some(error.sqlstate.clone());
        if error.is_incompatibility() {
            tracing::warn!(cause = %error, "a source cannot run a statement that dq needs");
            return incompatible_server();
        }
        let timed_out = error.sqlstate == QUERY_CANCELED && deadline.remaining() <= CLOCK_SLACK;
        Error { sqlstate, ..if timed_out { deadline.exceeded() } else { error.into_error() } }
    })
}

pub fn incompatible_server() -> Error {
    ErrorCode::Unavailable
        .because("the database cannot run a statement that dq needs")
        .with_hint("do not retry: dq's operator must run `dq-proxy check`, which names it")
}

/// Records that it was `sql`, one of dq's own statements, that the server refused.
pub fn in_statement(mut cause: SessionError, sql: &str) -> SessionError {
    if let SessionError::Server(error) = &mut cause {
        error.own_statement = sql.lines().next().map(String::from);
        error.position = None;
    }
    cause
}

impl ServerError {
    /// Reads an ErrorResponse. `added` is how many characters dq put before the caller's text.
    pub fn read(mut body: &[u8], added: usize) -> SessionError {
        let mut error = Self::default();
        while let Some(field) = body.split_off_first() {
            let text = shorten(&take_text(&mut body), MAX_MESSAGE_BYTES).into_owned();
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
        SessionError::Server(Box::new(error))
    }

    /// Whether the server cannot run one of dq's own statements, so that trying again will not help.
    pub fn is_incompatibility(&self) -> bool {
        self.own_statement.is_some()
            && !matches!(self.code(), ErrorCode::Unavailable | ErrorCode::TooLarge)
    }

    fn code(&self) -> ErrorCode {
        match (self.sqlstate.as_str(), self.sqlstate.get(..2).unwrap_or_default()) {
            _ if self.ends_session => ErrorCode::Unavailable,
            ("42601", _) => ErrorCode::SyntaxError,
            ("42501", _) => ErrorCode::PermissionDenied,
            ("25006", _) => ErrorCode::NotReadOnly,
            // The role's `temp_file_limit`.
            ("53400", _) => ErrorCode::TooLarge,
            // A lock timeout; then the classes for a lost connection, a conflict with recovery, a
            // lack of resources, an administrator's intervention and a system error.
            ("55P03", _) | (_, "08" | "40" | "53" | "57" | "58") => ErrorCode::Unavailable,
            _ => ErrorCode::QueryError,
        }
    }

    fn into_error(self) -> Error {
        let error = self.code().because(self.to_string());
        let own_hint = match error.code {
            ErrorCode::PermissionDenied => Some(SEE_SCHEMA),
            ErrorCode::Unavailable => Some(TRY_AGAIN),
            _ => None,
        };
        Error { hint: own_hint.map(String::from).or(self.hint), position: self.position, ..error }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(statement) = &self.own_statement {
            write!(f, "dq's statement `{statement}` failed: ")?;
        }
        f.write_str(&self.message)?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({})", detail.trim_end_matches('.')))
    }
}
