//! The one shape of every failure, and the one table from its code to a status.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::QueryId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    SyntaxError,
    QueryError,
    TooLarge,
    TooCostly,
    Timeout,
    Conflict,
    BadRequest,
    Ambiguous,
    NotFound,
    Unauthenticated,
    NotReadOnly,
    PermissionDenied,
    NoMapping,
    Forbidden,
    Busy,
    Unavailable,
}

/// What the reader of an error should do next. The number is the exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NextMove {
    ChangeTheRequest = 1,
    FixTheCall = 2,
    SignIn = 3,
    DoNotRetry = 4,
    TryLater = 5,
}

impl ErrorCode {
    const fn row(self) -> (&'static str, u16, NextMove) {
        use NextMove::{ChangeTheRequest, DoNotRetry, FixTheCall, SignIn, TryLater};
        match self {
            Self::SyntaxError => ("syntax_error", 400, ChangeTheRequest),
            Self::QueryError => ("query_error", 400, ChangeTheRequest),
            Self::TooLarge => ("too_large", 413, ChangeTheRequest),
            Self::TooCostly => ("too_costly", 422, ChangeTheRequest),
            Self::Timeout => ("timeout", 422, ChangeTheRequest),
            Self::Conflict => ("conflict", 409, ChangeTheRequest),
            Self::BadRequest => ("bad_request", 400, FixTheCall),
            Self::Ambiguous => ("ambiguous", 400, FixTheCall),
            Self::NotFound => ("not_found", 404, FixTheCall),
            Self::Unauthenticated => ("unauthenticated", 401, SignIn),
            Self::NotReadOnly => ("not_read_only", 403, DoNotRetry),
            Self::PermissionDenied => ("permission_denied", 403, DoNotRetry),
            Self::NoMapping => ("no_mapping", 403, DoNotRetry),
            Self::Forbidden => ("forbidden", 403, DoNotRetry),
            Self::Busy => ("busy", 429, TryLater),
            Self::Unavailable => ("unavailable", 503, TryLater),
        }
    }

    pub const fn as_str(self) -> &'static str {
        self.row().0
    }

    pub const fn http_status(self) -> u16 {
        self.row().1
    }

    pub const fn next_move(self) -> NextMove {
        self.row().2
    }

    pub const fn exit_status(self) -> u8 {
        self.next_move() as u8
    }

    /// An error of this kind. The caller reads `message`, so it holds no secret.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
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

/// A failure as the caller sees it. The message can quote row values, so it never reaches a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The query's id in the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_id: Option<QueryId>,
    /// Present only when the database raised the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sqlstate: Option<String>,
    /// Where in the SQL, in characters, counted from 1.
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

    /// Points at the character that starts at byte `offset` of `sql`.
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
