//! The sign-in link that the demo prints. It exists only in the demo's memory, so it never works
//! with `dq-proxy serve`.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use dq_api::ErrorCode;

use super::page::{Reason, SignInPage};
use super::{Destination, session};
use crate::web::console::ConsoleState;

/// Whoever opens the link is signed in with `token`.
pub struct DemoLink {
    code: String,
    token: String,
}

impl DemoLink {
    pub fn new(token: String) -> anyhow::Result<Self> {
        let mut code = [0; 16];
        aws_lc_rs::rand::fill(&mut code)?;
        Ok(Self { code: hex::encode(code), token })
    }

    pub fn url(&self, proxy_url: &str) -> String {
        format!("{proxy_url}/console/demo?{}", self.code)
    }
}

pub async fn with_demo_link(State(console): ConsoleState, parts: Parts) -> Response {
    let shown = parts.uri.query().unwrap_or_default().as_bytes();
    let matches = |it: &&DemoLink| verify_slices_are_equal(it.code.as_bytes(), shown).is_ok();
    let (mut cookies, home) = (console.cookies.read(&parts.headers), Destination::default());
    let begun = match console.demo_link.as_ref().filter(matches) {
        Some(it) => session::begin(&console, &parts, &mut cookies, &it.token, None).await,
        None => Err(ErrorCode::Unauthenticated
            .because("this link is from a demo that has ended")
            .with_hint("`dq-proxy demo` prints a new one at each start")),
    };
    match begun {
        Ok(()) => (cookies.into_headers(), home.redirect()).into_response(),
        Err(error) => SignInPage::new(&console, &parts, &home).respond(&Reason::Failed(error)),
    }
}
