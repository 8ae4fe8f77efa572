//! The error type of every route, and the table from an error's code to its HTTP and exit status.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::QueryId;
use crate::open_enum::{open_enum, parse_known};

open_enum! {
    ErrorCode {
        SyntaxError = "syntax_error",
        QueryError = "query_error",
        TooLarge = "too_large",
        TooCostly = "too_costly",
        Timeout = "timeout",
        Conflict = "conflict",
        BadRequest = "bad_request",
        Ambiguous = "ambiguous",
        NotFound = "not_found",
        Unauthenticated = "unauthenticated",
        NotReadOnly = "not_read_only",
        PermissionDenied = "permission_denied",
        NoMapping = "no_mapping",
        Forbidden = "forbidden",
        Busy = "busy",
        Unavailable = "unavailable",
    }
}

parse_known!(ErrorCode, "an error code");

/// What the reader of an error should do next. The number is the exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NextStep {
    ChangeTheRequest = 1,
    FixTheCall = 2,
    SignIn = 3,
    DoNotRetry = 4,
    TryLater = 5,
}

impl ErrorCode {
    const fn status_and_next_step(self) -> (u16, NextStep) {
        use NextStep::{ChangeTheRequest, DoNotRetry, FixTheCall, SignIn, TryLater};
        match self {
            Self::SyntaxError => (400, ChangeTheRequest),
            Self::QueryError => (400, ChangeTheRequest),
            Self::TooLarge => (413, ChangeTheRequest),
            Self::TooCostly => (422, ChangeTheRequest),
            Self::Timeout => (422, ChangeTheRequest),
            Self::Conflict => (409, ChangeTheRequest),
            Self::BadRequest => (400, FixTheCall),
            Self::Ambiguous => (400, FixTheCall),
            Self::NotFound => (404, FixTheCall),
            Self::Unauthenticated => (401, SignIn),
            Self::NotReadOnly => (403, DoNotRetry),
            Self::PermissionDenied => (403, DoNotRetry),
            Self::NoMapping => (403, DoNotRetry),
            Self::Forbidden => (403, DoNotRetry),
            Self::Busy => (429, TryLater),
            Self::Unavailable => (503, TryLater),
            Self::Other(_) => (400, ChangeTheRequest),
        }
    }

    pub const fn http_status(self) -> u16 {
        self.status_and_next_step().0
    }

    pub const fn next_step(self) -> NextStep {
        self.status_and_next_step().1
    }

    pub const fn exit_status(self) -> u8 {
        self.next_step() as u8
    }

    /// Creates an error with this code. The caller reads `message`, so it must hold no secret.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
            cause: None,
            hint: None,
            query_id: None,
            sqlstate: None,
            position: None,
            retry_after: None,
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An error as the caller sees it. The message can quote row values, so it is never logged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// A finer cause than the code gives, such as `over_budget`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The query's id in the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_id: Option<QueryId>,
    /// Present only when the database raised the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sqlstate: Option<String>,
    /// The position of the error in the SQL, in characters, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    /// Seconds to wait, as in the `Retry-After` header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u32>,
}

impl Error {
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the position to the character that starts at byte `offset` of `sql`.
    #[must_use]
    pub fn at(mut self, sql: &str, offset: usize) -> Self {
        let before = sql.char_indices().take_while(|(at, _)| *at < offset);
        self.position = u32::try_from(before.count() + 1).ok();
        self
    }
}

/// The body of every failed response.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: Error,
}
