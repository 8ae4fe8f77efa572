//! Explains the errors with which a proxy of release 0.1.0 answers a newer request.

use dq_api::{Error, ErrorCode};

/// If `error` is about a route or a parameter that the proxy lacks, replaces it. `for_what`
/// completes the sentence "the proxy is too old".
pub fn too_old(for_what: &str) -> impl Fn(Error) -> Error {
    move |error| {
        let is_unknown = match error.code {
            ErrorCode::NotFound => error.message.starts_with("there is no route"),
            ErrorCode::BadRequest => {
                error.message.contains("query string is not valid: unknown field")
            }
            _ => false,
        };
        if !is_unknown {
            return error;
        }
        ErrorCode::BadRequest
            .because(format!("the proxy is too old {for_what}"))
            .with_hint("upgrade the proxy, or use the dqctl of its release")
    }
}
