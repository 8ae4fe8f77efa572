//! What can go wrong with a statement, and what the caller is told of it.

use std::io;

use anyhow::anyhow;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use reqwest::StatusCode;
use serde::Deserialize;

use crate::engines::shared::account::Account;
use crate::engines::shared::error::{MAX_MESSAGE_BYTES, SEE_SCHEMA, unavailable};
use crate::net::TlsFailed;
use crate::query::Deadline;

const MAX_NAME_BYTES: usize = 64;
/// Trino lists every token that could come next, which helps only if there are few.
const MAX_EXPECTED_BYTES: usize = 80;
const BAD_PREPARED_STATEMENT: &str = "Invalid X-Trino-Prepared-Statement header: ";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The coordinator was not reached, or what answered did not speak Trino's protocol.
    #[error("{0:#}")]
    Unreachable(anyhow::Error),
    /// An HTTP error, with the first line of its body.
    #[error("HTTP {0}: {1}")]
    Status(StatusCode, String),
    #[error("{}", .0.message)]
    Server(Box<ServerError>),
    /// dq itself gave up, and the error is already in the caller's terms.
    #[error("{}", .0.message)]
    Refused(Box<Error>),
}

/// Its message can quote rows, so it is logged only if it answers one of dq's own statements.
#[derive(Debug, Deserialize)]
pub struct ServerError {
    #[serde(default)]
    pub message: String,
    #[serde(rename = "errorName")]
    name: String,
    #[serde(rename = "errorType")]
    kind: String,
}

impl Failure {
    pub fn malformed(what: &str) -> Self {
        Self::Unreachable(anyhow!("the server is not Trino, or sent {what}"))
    }

    pub fn of_status(status: StatusCode, body: &str) -> Self {
        let line = shorten(body.lines().next().unwrap_or_default(), MAX_MESSAGE_BYTES);
        match line.strip_prefix(BAD_PREPARED_STATEMENT) {
            Some(message) => {
                let (name, kind) = ("SYNTAX_ERROR".into(), "USER_ERROR".into());
                Self::Server(ServerError { message: message.into(), name, kind }.into())
            }
            None => Self::Status(status, line.into()),
        }
    }

    /// Trino's name for the error, such as `PERMISSION_DENIED`.
    pub fn name(&self) -> Option<&str> {
        if let Self::Server(error) = self { Some(&error.name) } else { None }
    }

    /// Whether the same request can succeed a moment later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Status(status, _) => matches!(status.as_u16(), 429 | 502..=504),
            other => matches!(other, Self::Unreachable(_)),
        }
    }

    /// The line and the column that the error is about, both counted from 1.
    pub fn location(&self) -> Option<(usize, usize)> {
        if let Self::Server(error) = self { split_location(&error.message).0 } else { None }
    }

    pub fn for_caller(self, account: &Account, deadline: Deadline) -> Error {
        match self {
            Self::Unreachable(cause) => account.login_error(&cause, false),
            Self::Status(status, _) => match status.as_u16() {
                404 | 410 => unavailable("Trino does not know the query, and may have restarted"),
                413 | 414 | 431 => ErrorCode::TooLarge
                    .because("the SQL and its parameters are too long for Trino or its gateway")
                    .with_hint("split the query"),
                429 => busy("Trino's gateway is limiting requests"),
                // The body is left out, because it can quote the request.
                code => account.login_error(&anyhow!("HTTP {status}"), matches!(code, 401 | 403)),
            },
            Self::Server(error) => error.for_caller(deadline),
            Self::Refused(error) => *error,
        }
    }
}

impl ServerError {
    fn for_caller(&self, deadline: Deadline) -> Error {
        let name = shorten(&self.name, MAX_NAME_BYTES);
        let message = shorten(split_location(&self.message).1, MAX_MESSAGE_BYTES);
        let error = match (&*self.kind, &*name) {
            (_, "SYNTAX_ERROR") => ErrorCode::SyntaxError.because(without_long_list(&message)),
            (_, "PERMISSION_DENIED") => {
                ErrorCode::PermissionDenied.because(message).with_hint(SEE_SCHEMA)
            }
            (_, "READ_ONLY_VIOLATION") => ErrorCode::NotReadOnly.because(message),
            (
                _,
                "QUERY_TEXT_TOO_LARGE" | "STACK_OVERFLOW" | "COMPILER_ERROR" | "PAGE_TOO_LARGE",
            ) => ErrorCode::TooLarge.because(message).with_hint("split the query"),
            (_, "EXCEEDED_TIME_LIMIT") if deadline.remaining().is_zero() => deadline.exceeded(),
            (_, "EXCEEDED_TIME_LIMIT") => ErrorCode::Timeout.because(message),
            (_, "QUERY_QUEUE_FULL" | "CLUSTER_OUT_OF_MEMORY") => busy(&message),
            (_, "ADMINISTRATIVELY_KILLED" | "ADMINISTRATIVELY_PREEMPTED" | "USER_CANCELED") => {
                unavailable("the query was stopped in Trino")
            }
            // Trino blames the user, but the transaction is dq's own.
            (_, "UNKNOWN_TRANSACTION") => {
                unavailable("Trino does not know dq's transaction, and may have restarted")
            }
            ("INSUFFICIENT_RESOURCES", _) => ErrorCode::TooCostly
                .because(message)
                .with_hint("filter or aggregate to read less; `dq explain` shows the plan"),
            ("USER_ERROR", _) | (_, "GENERIC_INTERNAL_ERROR" | "OPTIMIZER_TIMEOUT") => {
                ErrorCode::QueryError.because(message)
            }
            // The other messages name the cluster's machines and files, and stay in Trino's log.
            ("EXTERNAL", _) => {
                unavailable(&format!("Trino cannot read one of its catalogs ({name})"))
            }
            _ => unavailable(&format!("the Trino cluster failed to run the query ({name})")),
        };
        Error { cause: Some(name.to_lowercase()), ..error }
    }
}

fn busy(message: &str) -> Error {
    Error {
        retry_after: Some(5),
        ..ErrorCode::Busy.because(message).with_hint("try again shortly")
    }
}

/// Takes `line 3:14: ` off the start of a message, with the name of any Java class before it.
fn split_location(message: &str) -> (Option<(usize, usize)>, &str) {
    let message = message.strip_prefix("io.trino.spi.TrinoException: ").unwrap_or(message);
    let split = || {
        let (place, rest) = message.strip_prefix("line ")?.split_once(": ")?;
        let (line, column) = place.split_once(':')?;
        Some((Some((line.parse().ok()?, column.parse().ok()?)), rest))
    };
    split().unwrap_or((None, message))
}

fn without_long_list(message: &str) -> &str {
    let long_list =
        message.rsplit_once(". Expecting: ").filter(|it| it.1.len() > MAX_EXPECTED_BYTES);
    long_list.map_or(message, |(start, _)| start)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<serde_json::Error> for Failure {
    /// The parser's message is dropped, because it can quote a value.
    fn from(_: serde_json::Error) -> Self {
        Self::malformed("JSON that dq cannot read")
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = anyhow::Error::new(error.without_url());
        let is_tls = cause.chain().any(is_from_tls);
        Self::Unreachable(if is_tls { cause.context(TlsFailed) } else { cause })
    }
}

/// An I/O error hides the error that it wraps from the chain of causes.
fn is_from_tls(error: &(dyn std::error::Error + 'static)) -> bool {
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.is::<rustls::Error>() || wrapped.is_some_and(|inner| is_from_tls(inner))
}
