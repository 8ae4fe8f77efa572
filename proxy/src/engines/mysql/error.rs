//! The server's errors, and what the caller is told of them.

use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};

use super::masks;
use super::wire::malformed;
use crate::engines::shared::error::{self, MAX_MESSAGE_BYTES, SEE_SCHEMA, unavailable};
use crate::query::Deadline;

const MAX_NEAR_BYTES: usize = 40;
const SYNTAX: u16 = 1064;
const PASSWORD_EXPIRED: u16 = 1820;
/// The server also sends this for a function that does not exist, unless the account may call every
/// function of the database.
const CALL_DENIED: u16 = 1370;
const EXPLAIN_DENIED: u16 = 1345;
const INVALID_VIEW: u16 = 1356;

pub type SessionError = error::SessionError<ServerError>;

#[derive(Debug, thiserror::Error)]
#[error("{message}{}", statement.iter().map(|it| format!(", in `{it}`")).collect::<String>())]
pub struct ServerError {
    pub number: u16,
    sqlstate: Option<String>,
    pub message: String,
    /// The fixed statement of dq's that failed. It is for the operator, and never a caller's SQL.
    statement: Option<String>,
}

/// Records that `statement`, which is dq's own and holds nothing from a caller, was what failed.
pub fn in_statement(mut cause: SessionError, statement: &str) -> SessionError {
    if let SessionError::Server(error) = &mut cause {
        error.statement = Some(statement.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    cause
}

/// `sql` is the caller's text, or empty if the error cannot be about its syntax.
pub fn for_caller(cause: SessionError, sql: &str, deadline: Deadline) -> Error {
    cause.for_caller(|error| {
        let timed_out = error.code() == ErrorCode::Timeout;
        let translated = if timed_out { deadline.exceeded() } else { error.translate(sql) };
        Error { sqlstate: error.sqlstate, ..translated }
    })
}

impl ServerError {
    pub fn read(packet: &[u8]) -> SessionError {
        let Some((number, rest)) = packet.split_first_chunk() else { return malformed() };
        let text = |bytes| shorten(&String::from_utf8_lossy(bytes), MAX_MESSAGE_BYTES).into_owned();
        let (sqlstate, message) =
            match rest.strip_prefix(b"#").and_then(|it| it.split_at_checked(5)) {
                Some((sqlstate, message)) => (Some(text(sqlstate)), text(message)),
                None => (None, text(rest)),
            };
        let number = u16::from_le_bytes(*number);
        SessionError::Server(Self { number, sqlstate, message, statement: None }.into())
    }

    /// Whether the server lacks something that one of dq's fixed statements needs.
    pub fn shows_unsupported_server(&self) -> bool {
        self.statement.is_some()
            && !matches!(self.code(), ErrorCode::Unavailable | ErrorCode::Timeout)
            && self.number != PASSWORD_EXPIRED
    }

    pub fn is_collation_conflict(&self) -> bool {
        matches!(self.number, 1267 | 1270 | 1271)
    }

    /// Classifies the error by its number, because one SQLSTATE covers both bad syntax and missing
    /// privileges.
    fn code(&self) -> ErrorCode {
        match self.number {
            SYNTAX | 1149 => ErrorCode::SyntaxError,
            1044 | 1045 | 1142 | 1143 | 1227 | EXPLAIN_DENIED => ErrorCode::PermissionDenied,
            // A write in a read-only transaction or on a read-only server, or a statement that
            // cannot be prepared.
            1792 | 1290 | 1295 => ErrorCode::NotReadOnly,
            // The statement timeouts of MariaDB and of MySQL.
            1969 | 3024 => ErrorCode::Timeout,
            // The query exceeds `max_join_size`.
            1104 => ErrorCode::TooCostly,
            // The query overflows sort memory, a temporary table, a packet or the stack.
            1038 | 1114 | 1153 | 1436 => ErrorCode::TooLarge,
            // The server is out of disk, memory, connections, quota or prepared statements.
            1021 | 1037 | 1040 | 1041 | 1203 | 1226 | 1461 => ErrorCode::Unavailable,
            // A shutdown, a lock timeout, a deadlock, a changed table, or an administrator's KILL.
            1053 | 1205 | 1213 | 1412 | 1615 | 1317 | 1927 => ErrorCode::Unavailable,
            _ if self.sqlstate.as_ref().is_some_and(|it| it.starts_with("08")) => {
                ErrorCode::Unavailable
            }
            _ => ErrorCode::QueryError,
        }
    }

    fn translate(&self, sql: &str) -> Error {
        let error = self.code().because(&self.message);
        match (error.code, self.number) {
            (ErrorCode::Unavailable, _) => unavailable(&self.message),
            (_, SYNTAX) => self.syntax_error(sql).unwrap_or(error),
            (_, CALL_DENIED) => match self.message.rsplit('\'').nth(1) {
                Some(name) => error.code.because(format!(
                    "function {name} does not exist, or this role may not call it"
                )),
                None => error,
            },
            (_, EXPLAIN_DENIED) => {
                error.with_hint("the plan of a view needs SHOW VIEW, and SELECT on its tables")
            }
            (_, INVALID_VIEW) if self.message.contains(masks::PREFIX) => error.with_hint(
                "this table has changed since its masks were made: dq's operator must run \
                 `dq-proxy masks script` again",
            ),
            (ErrorCode::PermissionDenied, _) => error.with_hint(SEE_SCHEMA),
            _ => error,
        }
    }

    /// Finds the position of a syntax error. The server gives none, but its message ends with `near
    /// 'the next 80 characters' at line 2`.
    fn syntax_error(&self, sql: &str) -> Option<Error> {
        let (near, line) = self.message.split_once(" near '")?.1.rsplit_once("' at line ")?;
        let text = sql.trim_end_matches(|it: char| it == ';' || it.is_ascii_whitespace());
        let near = near.trim_end_matches(|it: char| it == ';' || it.is_ascii_whitespace());
        if near.is_empty() {
            let error = ErrorCode::SyntaxError.because("syntax error at the end of the SQL");
            return Some(error.at(sql, text.len()));
        }
        let lines_before = line.parse::<usize>().ok()?.saturating_sub(1);
        let line_start = text.split_inclusive('\n').take(lines_before).map(str::len).sum();
        // The message shows an emoji as `?`, and MariaDB ends a shortened quote with `...`.
        let exact_part = near.trim_end_matches("...").split_inclusive('?').next()?;
        let find = |part| Some(line_start + text.get(line_start..)?.find(part)?);
        let at = text.strip_suffix(near).map(str::len).or_else(|| find(exact_part));
        let at = at.or_else(|| find(exact_part.strip_suffix('?').filter(|it| !it.is_empty())?));
        let shown = shorten(near.lines().next()?, MAX_NEAR_BYTES);
        let error = ErrorCode::SyntaxError.because(format!("syntax error at `{shown}`"));
        Some(match at {
            Some(at) => error.at(sql, at),
            None => error,
        })
    }
}
