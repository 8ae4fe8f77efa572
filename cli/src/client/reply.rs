//! Converts a failed response to an error, whether it came from this release of dq, a later one, or
//! a gateway.

use dq_api::error::ErrorBody;
use dq_api::{Error, ErrorCode};
use reqwest::StatusCode;

use super::network::Network;

pub fn refusal(status: StatusCode, body: &[u8], network: &Network) -> Error {
    let code = nearest_code(status);
    if let Ok(ErrorBody { error }) = serde_json::from_slice(body) {
        return with_known_code(error, code);
    }
    // The body is not shown, because error pages quote the path, which may hold a relay's key.
    let message = format!("HTTP {status} from {}, and the reply is not dq's", network.describe());
    code.because(message).with_hint(match code {
        _ if status.is_redirection() => "dq follows no redirect: set DQ_URL to the final address",
        ErrorCode::Unavailable | ErrorCode::Busy => "try again later",
        ErrorCode::Forbidden | ErrorCode::Unauthenticated => {
            "a sandbox or gateway on the way refused the request: tell the user"
        }
        ErrorCode::TooLarge => "a gateway on the way wants a shorter request",
        _ => "check DQ_URL",
    })
}

pub fn unreadable(network: &Network) -> Error {
    ErrorCode::BadRequest
        .because(format!("the reply from {} is not dq's", network.describe()))
        .with_hint("check DQ_URL")
}

/// If the error has a code that a later release added, moves that code into the message and uses
/// `fallback` in its place. Scripts then still get a code and an exit status that they know.
pub fn with_known_code(error: Error, fallback: ErrorCode) -> Error {
    let ErrorCode::Other(code) = error.code else { return error };
    Error { code: fallback, message: format!("{} ({})", error.message, code.as_str()), ..error }
}

fn nearest_code(status: StatusCode) -> ErrorCode {
    match status.as_u16() {
        401 => ErrorCode::Unauthenticated,
        403 | 407 | 451 => ErrorCode::Forbidden,
        404 => ErrorCode::NotFound,
        409 => ErrorCode::Conflict,
        413 => ErrorCode::TooLarge,
        422 => ErrorCode::QueryError,
        429 => ErrorCode::Busy,
        408 | 500.. => ErrorCode::Unavailable,
        _ => ErrorCode::BadRequest,
    }
}
