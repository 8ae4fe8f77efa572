//! Code that the clients and the proxy share: signing in with OpenID Connect, output formats, and
//! putting values into an answer.

pub mod answer;
pub mod oidc;
pub mod output;

/// The message of an error's innermost cause, without the operating system's error number.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    let text = innermost.unwrap_or(error).to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
