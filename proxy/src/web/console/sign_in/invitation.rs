//! The demo's link. It lives in the demo's memory only: `serve` has no invitation to match.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use dq_api::ErrorCode;

use super::offer::{Offer, Reason};
use super::{Destination, session};
use crate::web::console::Shared;

/// Signs in whoever opens its link, as the holder of one token.
pub struct Invitation {
    code: String,
    token: String,
}

impl Invitation {
    pub fn new(token: String) -> anyhow::Result<Self> {
        let mut code = [0; 16];
        aws_lc_rs::rand::fill(&mut code)?;
        Ok(Self { code: hex::encode(code), token })
    }

    pub fn link(&self, proxy_url: &str) -> String {
        format!("{proxy_url}/console/demo?{}", self.code)
    }
}

pub async fn by_invitation(State(console): Shared, parts: Parts) -> Response {
    let shown = parts.uri.query().unwrap_or_default().as_bytes();
    let matches = |it: &&Invitation| verify_slices_are_equal(it.code.as_bytes(), shown).is_ok();
    let (mut cookies, home) = (console.jar.of(&parts.headers), Destination::default());
    let begun = match console.invitation.as_ref().filter(matches) {
        Some(it) => session::begin(&console, &parts, &mut cookies, &it.token, None).await,
        None => Err(ErrorCode::Unauthenticated
            .because("this link is from a demo that has ended")
            .with_hint("`dq-proxy demo` prints a new one at each start")),
    };
    match begun {
        Ok(()) => (cookies.into_headers(), home.redirect()).into_response(),
        Err(error) => Offer::new(&console, &parts, &home).page(&Reason::Failed(error)),
    }
}
