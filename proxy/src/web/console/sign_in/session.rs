//! A sign-in is the person's own token, sealed in their cookies. dq keeps nothing.

use std::time::Duration;

use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use dq_api::{Error, ErrorCode, IssuerName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Destination;
use super::offer::{Offer, Reason, console_url};
use crate::auth::Caller;
use crate::policy::Reader;
use crate::web::console::Console;
use crate::web::console::cookies::Cookies;
use crate::web::console::seal::Sealed;
use crate::web::console::view::Problem;
use crate::web::request::{self, action, client_ip};

const COOKIE: &str = "session";

#[derive(Serialize, Deserialize)]
struct Session {
    token: String,
    expires_at: Timestamp,
    /// The provider that can give the next token.
    provider: Option<IssuerName>,
}

impl Sealed for Session {
    const KIND: &'static str = "session";
    const LIFETIME: Duration = Duration::from_hours(12);
}

/// Why a request has no caller.
pub enum Stranger {
    New,
    RanOut { provider: Option<IssuerName> },
    Refused(Error),
}

/// Signs in the holder of `token`, if they are an admin or an auditor.
pub async fn begin(
    console: &Console,
    parts: &Parts,
    cookies: &mut Cookies<'_>,
    token: &str,
    provider: Option<IssuerName>,
) -> Result<(), Error> {
    let service = &console.service;
    // Unless dq knows where browsers find it, it cannot tell whether the cookie must be `Secure`.
    console_url(service.config(), &parts.headers)?;
    let caller = service.authenticate(Ok(token), client_ip(parts, service.config())).await?;
    service.manager::<Reader>(&caller, &action(parts)).await?;
    let session = Session { token: token.to_owned(), expires_at: caller.expires_at(), provider };
    cookies.set(COOKIE, &console.seal.close(&session)?, None);
    Ok(())
}

pub fn is_from_gateway(console: &Console, parts: &Parts) -> bool {
    request::gateway_header(&parts.headers, console.service.config()).is_some()
}

pub async fn identify(console: &Console, parts: &Parts) -> Result<Caller, Stranger> {
    let config = console.service.config();
    let session: Session;
    let token = if is_from_gateway(console, parts) {
        request::token(&parts.headers, config)
    } else {
        let sealed = console.jar.of(&parts.headers).get(COOKIE);
        session = console.seal.open(&sealed).ok_or(Stranger::New)?;
        if session.expires_at <= Timestamp::now() {
            return Err(Stranger::RanOut { provider: session.provider });
        }
        Ok(session.token.as_str())
    };
    console.service.authenticate(token, client_ip(parts, config)).await.map_err(Stranger::Refused)
}

impl Stranger {
    pub fn respond(self, console: &Console, parts: &Parts, back: &Destination) -> Response {
        let reason = match self {
            Self::Refused(error)
                if error.code != ErrorCode::Unauthenticated || is_from_gateway(console, parts) =>
            {
                return Problem::from(error).into_response();
            }
            _ if !parts.method.is_safe() => Reason::FormHeld,
            Self::Refused(error) => Reason::Failed(error),
            Self::RanOut { provider } => Reason::RanOut { provider },
            Self::New => Reason::Arrived,
        };
        Offer::new(console, parts, back).page(&reason)
    }
}
