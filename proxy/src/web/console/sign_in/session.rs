//! A session is the person's own token, encrypted in their cookies. The proxy stores nothing about
//! it.

use std::time::Duration;

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use dq_api::{Error, ErrorCode, IssuerName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Destination;
use super::page::{Reason, SignInPage, console_url};
use crate::auth::Caller;
use crate::policy::ConsoleUser;
use crate::web::console::Console;
use crate::web::console::cipher::Encrypted;
use crate::web::console::cookies::Cookies;
use crate::web::console::view::ErrorPage;
use crate::web::request::{self, action, client_ip};

const COOKIE: &str = "session";

#[derive(Serialize, Deserialize)]
struct Session {
    token: String,
    expires_at: Timestamp,
    /// The provider that can issue a new token when this one expires.
    provider: Option<IssuerName>,
}

impl Encrypted for Session {
    const KIND: &'static str = "session";
    const LIFETIME: Duration = Duration::from_hours(12);
}

/// Why a request is not from a signed-in person.
pub enum NotSignedIn {
    NoSession,
    Expired { provider: Option<IssuerName> },
    Refused(Error),
}

/// Signs in the holder of `token`, if the console has a page for them.
pub async fn begin(
    console: &Console,
    parts: &Parts,
    cookies: &mut Cookies<'_>,
    token: &str,
    provider: Option<IssuerName>,
) -> Result<(), Error> {
    let service = &console.service;
    // Without the console's URL, dq cannot tell whether the cookie must be `Secure`.
    console_url(service.config(), &parts.headers)?;
    let caller = service.authenticate(Ok(token), client_ip(parts, service.config())).await?;
    service.manager::<ConsoleUser>(&caller, &action(parts)).await?;
    let session = Session { token: token.to_owned(), expires_at: caller.expires_at(), provider };
    cookies.set(COOKIE, &console.cipher.encrypt(&session)?, None);
    Ok(())
}

pub fn is_from_gateway(console: &Console, parts: &Parts) -> bool {
    request::gateway_header(&parts.headers, console.service.config()).is_some()
}

pub async fn identify(console: &Console, parts: &Parts) -> Result<Caller, NotSignedIn> {
    let config = console.service.config();
    let session: Session;
    let token = if is_from_gateway(console, parts) {
        request::token(&parts.headers, config)
    } else {
        let encrypted = console.cookies.read(&parts.headers).get(COOKIE);
        session = console.cipher.decrypt(&encrypted).ok_or(NotSignedIn::NoSession)?;
        if session.expires_at <= Timestamp::now() {
            return Err(NotSignedIn::Expired { provider: session.provider });
        }
        Ok(session.token.as_str())
    };
    console
        .service
        .authenticate(token, client_ip(parts, config))
        .await
        .map_err(NotSignedIn::Refused)
}

impl NotSignedIn {
    pub fn respond(self, console: &Console, parts: &Parts, back: &Destination) -> Response {
        let reason = match self {
            Self::Refused(error)
                if error.code != ErrorCode::Unauthenticated || is_from_gateway(console, parts) =>
            {
                return ErrorPage::from(error).into_response();
            }
            _ if !parts.method.is_safe() => Reason::FormNotSaved,
            Self::Refused(error) => Reason::Failed(error),
            Self::Expired { provider } => Reason::Expired { provider },
            Self::NoSession => Reason::FirstVisit,
        };
        SignInPage::new(console, parts, back).respond(&reason)
    }
}
