//! The ways in: an OpenID provider, a gateway's header, a pasted token, and the demo's link.

mod destination;
mod invitation;
mod offer;
mod provider;
mod session;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

pub use self::destination::Destination;
pub use self::invitation::{Invitation, by_invitation};
use self::offer::{Offer, Reason};
pub use self::provider::{Provider, callback, start};
pub use self::session::{identify, is_from_gateway};
use super::Shared;
use super::gate::{MAX_FORM_BYTES, fields};
use super::view::Problem;
use crate::web::request::{query_string, read_body};

#[derive(Deserialize)]
struct Pasted {
    token: String,
    #[serde(default)]
    next: Destination,
}

/// Where signing out leads.
pub async fn offer(State(console): Shared, parts: Parts) -> Result<Response, Problem> {
    #[derive(Deserialize)]
    struct QueryInput {
        out: Option<String>,
    }
    let QueryInput { out } = query_string(&parts.uri)?;
    let reason = if out.is_some() { Reason::SignedOut } else { Reason::Arrived };
    Ok(Offer::new(&console, &parts, &Destination::default()).page(&reason))
}

pub async fn with_token(
    State(console): Shared,
    parts: Parts,
    body: Body,
) -> Result<Response, Problem> {
    let Pasted { token, next } = fields(&read_body(body, MAX_FORM_BYTES).await?)?;
    let mut cookies = console.jar.of(&parts.headers);
    Ok(match session::begin(&console, &parts, &mut cookies, token.trim(), None).await {
        Ok(()) => (cookies.into_headers(), next.redirect()).into_response(),
        Err(error) => Offer::new(&console, &parts, &next).page(&Reason::Failed(error)),
    })
}

pub async fn sign_out(State(console): Shared, parts: Parts) -> impl IntoResponse {
    let mut cookies = console.jar.of(&parts.headers);
    cookies.remove("");
    (cookies.into_headers(), Redirect::to("sign-in?out"))
}
