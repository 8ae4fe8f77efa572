//! Restricts the console to those who have a page in it. Their token and their rights are checked on
//! every request, and each page names the permission that it needs as an [`Authorized`].

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use dq_api::limits::MAX_REQUEST_BYTES;
use dq_api::{Error, ErrorCode, IssuerName};
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::cipher::Encrypted;
use super::sign_in::{self, Destination};
use super::view::{ErrorPage, Viewer};
use super::{Console, ConsoleState, reveal};
use crate::auth::Caller;
use crate::policy::{ConsoleUser, Manager, Permission};
use crate::service::Service;
use crate::web::request::{action, malformed, read_body};

pub const MAX_FORM_BYTES: usize = 48 << 10;
const FORM_TOKEN: &str = "form_token";

/// A token against cross-site request forgery: it proves that dq showed the form to this person. It
/// is tied to the person and not to the session, so that a form in another tab still works after
/// they sign in again.
#[derive(PartialEq, Serialize, Deserialize)]
struct FormToken(IssuerName, String);

impl Encrypted for FormToken {
    const KIND: &'static str = "form";
    const LIFETIME: Duration = Duration::from_hours(12);
}

impl FormToken {
    fn of(caller: &Caller) -> Self {
        Self(caller.issuer().clone(), caller.subject().to_owned())
    }
}

/// An extractor that proves that the signed-in person holds the permission `P`.
pub struct Authorized<P> {
    manager: Manager<P>,
    form_token: String,
}

impl<P: Permission> Authorized<P> {
    /// Checks the permission again, against the current mappings.
    pub async fn checked_again(&self, service: &Service) -> Result<Self, Error> {
        let manager = service.manager(self.caller(), "go on in the console").await?;
        Ok(Self { manager, form_token: self.form_token.clone() })
    }

    /// The hidden field that every posted form must contain.
    pub fn form_token(&self) -> Markup {
        html! { input type="hidden" name=(FORM_TOKEN) value=(self.form_token); }
    }
}

impl<P> Deref for Authorized<P> {
    type Target = Manager<P>;

    fn deref(&self) -> &Manager<P> {
        &self.manager
    }
}

impl<P: Permission> FromRequestParts<Arc<Console>> for Authorized<P> {
    type Rejection = ErrorPage;

    async fn from_request_parts(
        parts: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, ErrorPage> {
        let caller = parts.extensions.get::<Caller>();
        let caller = caller.ok_or_else(|| ErrorCode::Unauthenticated.because("sign in first"))?;
        Ok(Self {
            manager: console.service.manager(caller, &action(parts)).await?,
            form_token: console.cipher.encrypt(&FormToken::of(caller))?,
        })
    }
}

/// Middleware that lets only a signed-in [`ConsoleUser`] through. If a posted form fails for any
/// reason, the error page links back to that form, filled in as it was sent.
pub async fn require_sign_in(
    State(console): ConsoleState,
    request: Request,
    next: Next,
) -> Result<Response, ErrorPage> {
    let (parts, body) = request.into_parts();
    let posted = !parts.method.is_safe();
    let identified = sign_in::identify(&console, &parts).await;
    // The forms for revealing hold personal data, which must not get into a link. They can be long.
    let is_private = parts.uri.path() == reveal::PATH;
    let form = match (posted, is_private, &identified) {
        (false, ..) => Bytes::new(),
        (true, false, _) => read_body(body, MAX_FORM_BYTES).await?,
        (true, true, Ok(_)) => read_body(body, MAX_REQUEST_BYTES).await?,
        (true, true, Err(_)) => read_body(body, MAX_FORM_BYTES).await.unwrap_or_default(),
    };
    let links_back = posted && !is_private;
    let back = if links_back {
        let typed = form_urlencoded::parse(&form).filter(|(name, _)| name != FORM_TOKEN);
        Destination::of_form(&parts.uri, typed)
    } else {
        Destination::of_page(&parts.uri)
    };
    let mut response = match identified {
        Ok(caller) => authorize_and_run(&console, caller, parts, form, next).await,
        Err(not_signed_in) => not_signed_in.respond(&console, &parts, &back),
    };
    if links_back && let Some(error_page) = response.extensions_mut().get_mut::<ErrorPage>() {
        error_page.form = Some(back);
    }
    Ok(response)
}

async fn authorize_and_run(
    console: &Console,
    caller: Caller,
    mut parts: Parts,
    form: Bytes,
    next: Next,
) -> Response {
    let mut viewer = Viewer::new(&caller, !sign_in::is_from_gateway(console, &parts));
    let served = async {
        viewer.show_pages_of(
            &console.service.manager::<ConsoleUser>(&caller, &action(&parts)).await?,
        );
        if !parts.method.is_safe() && !holds_form_token(console, &form, &caller) {
            let error = ErrorCode::Forbidden
                .because("this form is too old, or was not made for you, so nothing was changed");
            return Err(console.service.log_refusal(&caller, &action(&parts), error).await);
        }
        parts.extensions.insert(caller);
        Ok::<_, Error>(next.run(Request::from_parts(parts, Body::from(form))).await)
    };
    let mut response = served.await.map_err(ErrorPage::from).into_response();
    response.extensions_mut().insert(viewer);
    response
}

pub fn parse_form<T: DeserializeOwned>(form: &[u8]) -> Result<T, Error> {
    serde_urlencoded::from_bytes(form).map_err(|cause| malformed("form", &cause))
}

fn holds_form_token(console: &Console, form: &[u8], caller: &Caller) -> bool {
    let sent = form_urlencoded::parse(form).find(|(name, _)| name == FORM_TOKEN);
    sent.and_then(|(_, token)| console.cipher.decrypt(&token)) == Some(FormToken::of(caller))
}
