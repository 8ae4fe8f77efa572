//! The ways to sign in: an OpenID provider, a gateway's header, a pasted token, and the demo's
//! link.

mod demo_link;
mod destination;
mod page;
mod provider;
mod session;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

pub use self::demo_link::{DemoLink, with_demo_link};
pub use self::destination::Destination;
use self::page::{Reason, SignInPage};
pub use self::provider::{Provider, callback, start};
pub use self::session::{identify, is_from_gateway};
use super::ConsoleState;
use super::access::{MAX_FORM_BYTES, parse_form};
use super::view::ErrorPage;
use crate::web::request::{query_string, read_body};

#[derive(Deserialize)]
struct TokenForm {
    token: String,
    #[serde(default)]
    next: Destination,
}

/// Shows the sign-in page. Signing out redirects here.
pub async fn show(State(console): ConsoleState, parts: Parts) -> Result<Response, ErrorPage> {
    #[derive(Deserialize)]
    struct Params {
        out: Option<String>,
    }
    let Params { out } = query_string(&parts.uri)?;
    let reason = if out.is_some() { Reason::SignedOut } else { Reason::FirstVisit };
    Ok(SignInPage::new(&console, &parts, &Destination::default()).respond(&reason))
}

pub async fn with_token(
    State(console): ConsoleState,
    parts: Parts,
    body: Body,
) -> Result<Response, ErrorPage> {
    let TokenForm { token, next } = parse_form(&read_body(body, MAX_FORM_BYTES).await?)?;
    let mut cookies = console.cookies.read(&parts.headers);
    Ok(match session::begin(&console, &parts, &mut cookies, token.trim(), None).await {
        Ok(()) => (cookies.into_headers(), next.redirect()).into_response(),
        Err(error) => SignInPage::new(&console, &parts, &next).respond(&Reason::Failed(error)),
    })
}

pub async fn sign_out(State(console): ConsoleState, parts: Parts) -> impl IntoResponse {
    let mut cookies = console.cookies.read(&parts.headers);
    cookies.remove("");
    (cookies.into_headers(), Redirect::to("sign-in?out"))
}
