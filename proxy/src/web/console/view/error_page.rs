//! Shows an error as a page of its own, or as a notice on another page.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};

use super::{Page, Tone, notice, prose};
use crate::web::console::sign_in::Destination;

#[derive(Clone)]
pub struct ErrorPage {
    error: Box<Error>,
    /// The link back to the form that failed, filled in as it was sent.
    pub form: Option<Destination>,
}

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self { error: Box::new(error), form: None }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        (status(&self.error), Extension(self)).into_response()
    }
}

impl ErrorPage {
    pub(super) fn page(&self, root: &str) -> Page {
        let title = match self.error.code {
            ErrorCode::Forbidden | ErrorCode::Unauthenticated => "Not allowed",
            ErrorCode::NotFound => "Not found",
            ErrorCode::Busy | ErrorCode::Unavailable => "Not available right now",
            _ => "That did not work",
        };
        let body = html! {
            .card.dialog {
                h1 { (title) }
                (error_notice(&self.error))
                @match &self.form {
                    Some(form) => a.button.primary href=(form.as_str()) { "Back to your input" },
                    None => a.button href={ "./" (root) } { "Go to the first page" },
                }
            }
        };
        Page::without_section(title, body)
    }
}

pub fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::BAD_REQUEST)
}

pub fn error_notice(error: &Error) -> Markup {
    let hint = html! { @if let Some(hint) = &error.hint { (prose(&sentence(hint))) } };
    notice(Tone::Bad, &sentence(&error.message), hint)
}

/// Errors are written for a terminal, with no capital and no full stop.
pub fn sentence(text: &str) -> String {
    let mut sentence = text.to_owned();
    if !text.starts_with("dq")
        && let Some(first) = sentence.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    if !text.ends_with(['.', '?']) {
        sentence.push('.');
    }
    sentence
}
