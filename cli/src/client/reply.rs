//! Makes an error of any reply: dq's own, a later release's, or a gateway's.

use dq_api::error::ErrorBody;
use dq_api::{Error, ErrorCode};
use reqwest::StatusCode;
use serde_json::Value;

use super::network::Network;

pub fn refusal(status: StatusCode, body: &[u8], network: &Network) -> Error {
    if let Ok(ErrorBody { error }) = serde_json::from_slice(body) {
        return error;
    }
    let code = nearest_code(status);
    of_later_release(body, code).unwrap_or_else(|| {
        // The body is not shown. Error pages quote the path, and so a relay's key.
        let message =
            format!("HTTP {status} from {}, and the reply is not dq's", network.describe());
        code.because(message).with_hint(match code {
            _ if status.is_redirection() => {
                "dq follows no redirect: set DQ_URL to the final address"
            }
            ErrorCode::Unavailable | ErrorCode::Busy => "try again later",
            ErrorCode::Forbidden | ErrorCode::Unauthenticated => {
                "a sandbox or gateway on the way refused the request: tell the user"
            }
            ErrorCode::TooLarge => "a gateway on the way wants a shorter request",
            _ => "check DQ_URL",
        })
    })
}

pub fn unreadable(network: &Network) -> Error {
    ErrorCode::BadRequest
        .because(format!("the reply from {} is not dq's", network.describe()))
        .with_hint("check DQ_URL")
}

/// An error of dq's shape whose code this release does not know. It is treated as `code`.
pub fn of_later_release(body: &[u8], code: ErrorCode) -> Option<Error> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let field = |name| body.get("error")?.get(name)?.as_str();
    let mut error = code.because(format!("{} ({})", field("message")?, field("code")?));
    error.hint = field("hint").map(str::to_owned);
    Some(error)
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
