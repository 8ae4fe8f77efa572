//! What can go wrong on a connection to a server, and what the caller is told of it.

use std::{fmt, io};

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::{Error, ErrorCode};

/// A server's message is cut to this length, because it can quote a whole value.
pub const MAX_MESSAGE_BYTES: usize = 1_000;
pub const TRY_AGAIN: &str =
    "the query is not at fault: try again shortly, and tell dq's operator if it lasts";
pub const SEE_SCHEMA: &str = "`dq schema` shows what this role may read";

/// `S` is the engine's type for an error that the server sent. Its text can quote rows, so it may be
/// logged only if it answers a login or a fixed statement.
#[derive(Debug, thiserror::Error)]
pub enum SessionError<S: fmt::Display> {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Server(Box<S>),
    /// dq itself gave up, and the error is already in the caller's terms.
    #[error(transparent)]
    Refused(Box<Error>),
}

impl<S: fmt::Display> SessionError<S> {
    pub fn row_too_large() -> Self {
        row_too_large("left(column, 1000)").into()
    }

    /// The error for a caller whose statement failed. `translate` handles the server's own errors.
    pub fn for_caller(self, translate: impl FnOnce(S) -> Error) -> Error {
        match self {
            Self::Io(cause) => {
                tracing::warn!(%cause, "lost a connection to a source");
                unavailable("the connection to the database was lost")
            }
            Self::Server(error) => translate(*error),
            Self::Refused(error) => *error,
        }
    }

    /// The error for a caller who waited for one of dq's fixed statements. The cause is logged.
    pub fn in_own_statement(self, message: &str) -> Error {
        match self {
            Self::Refused(error) => *error,
            cause => {
                tracing::warn!(%cause, "{message}");
                unavailable(message)
            }
        }
    }
}

impl<S: fmt::Display> From<Error> for SessionError<S> {
    fn from(error: Error) -> Self {
        Self::Refused(error.into())
    }
}

impl<S: fmt::Display> From<bytes::TryGetError> for SessionError<S> {
    fn from(_: bytes::TryGetError) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, "the server's message ends too early").into()
    }
}

/// `example` is how the dialect selects the start of a text.
pub fn row_too_large(example: &str) -> Error {
    ErrorCode::TooLarge
        .because(format!("a row is larger than the limit of {} MiB", MAX_ROW_BYTES >> 20))
        .with_hint(format!("select fewer columns, or a part of the long one: {example}"))
}

pub fn unavailable(message: &str) -> Error {
    ErrorCode::Unavailable.because(message).with_hint(TRY_AGAIN)
}

pub fn no_answer() -> Error {
    unavailable("the database does not answer")
}
