//! Signing in at an OpenID provider: the authorization code flow, with PKCE.

use std::time::Duration;

use anyhow::Context;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::audit::Hash;
use dq_api::login::LoginClient;
use dq_api::{Error, ErrorCode, IssuerName};
use dq_common::oidc::{PendingSignIn, ProviderClient, Registration};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use url::{Url, form_urlencoded};

use super::page::{Reason, SignInPage, console_url};
use super::{Destination, session};
use crate::config::{Config, Issuer, LoginSettings};
use crate::web::console::cipher::Encrypted;
use crate::web::console::cookies::Cookies;
use crate::web::console::view::ErrorPage;
use crate::web::console::{Console, ConsoleState};
use crate::web::request::query_string;

const PENDING_PREFIX: &str = "pending-";
/// The cookies of unfinished sign-ins must not pile up until requests become too large.
const MAX_PENDING_COOKIES: usize = 5;

pub struct Provider {
    name: IssuerName,
    issuer: String,
    client: LoginClient,
    http: ProviderClient,
    /// The provider's endpoints are discovered at the first sign-in, so that dq can start while the
    /// provider is down.
    registration: OnceCell<Registration>,
}

/// The state of a sign-in in progress. The browser keeps it in a cookie while the person is at the
/// provider.
#[derive(Serialize, Deserialize)]
struct PendingCookie {
    issuer: IssuerName,
    flow: PendingSignIn,
    next: Destination,
}

impl Encrypted for PendingCookie {
    const KIND: &'static str = "pending";
    const LIFETIME: Duration = Duration::from_mins(30);
}

impl Provider {
    pub fn all(config: &Config) -> anyhow::Result<Vec<Self>> {
        let offered = config.issuers.iter().filter_map(|issuer| {
            let provider = Self::new(issuer, issuer.console_login()?);
            Some(provider.with_context(|| format!("issuer `{}`", issuer.name)))
        });
        offered.collect()
    }

    fn new(issuer: &Issuer, login: &LoginSettings) -> anyhow::Result<Self> {
        let mut client = login.client()?;
        // A refresh token would stay valid after signing out, so none is requested. An expired
        // session is renewed through the provider's own session.
        client.scopes.retain(|scope| scope != "offline_access");
        Ok(Self {
            name: issuer.name.clone(),
            issuer: issuer.issuer.clone(),
            client,
            http: ProviderClient::from_builder(&issuer.issuer, issuer.http_client()?)?,
            registration: OnceCell::new(),
        })
    }

    pub fn name(&self) -> &IssuerName {
        &self.name
    }

    fn named<'a>(console: &'a Console, name: &IssuerName) -> Result<&'a Self, Error> {
        let found = console.providers.iter().find(|provider| provider.name == *name);
        found.ok_or_else(|| ErrorCode::NotFound.because("dq offers no sign-in at that issuer"))
    }

    async fn registration(&self) -> Result<&Registration, Error> {
        let discover = || Registration::discover(&self.http, &self.issuer, self.client.clone());
        self.registration.get_or_try_init(discover).await
    }
}

/// Each sign-in has a cookie of its own, named after its `state` parameter, so that sign-ins in two
/// tabs do not overwrite each other.
fn pending_cookie(query: Option<&str>) -> String {
    let mut pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let (_, state) = pairs.find(|(name, _)| name == "state").unwrap_or_default();
    format!("{PENDING_PREFIX}{}", hex::encode(&Hash::of(&[state.as_bytes()]).0[..4]))
}

pub async fn start(State(console): ConsoleState, parts: Parts) -> Result<Response, ErrorPage> {
    #[derive(Deserialize)]
    struct Params {
        issuer: IssuerName,
        #[serde(default)]
        next: Destination,
        /// Present if the person wants to use another account.
        switch: Option<String>,
    }
    let Params { issuer, next, switch } = query_string(&parts.uri)?;
    let started = async {
        let mut redirect = console_url(console.service.config(), &parts.headers)?;
        redirect.set_path(&format!("{}callback", redirect.path()));
        let provider = Provider::named(&console, &issuer)?;
        let (mut page, flow) = provider.registration().await?.start_sign_in(redirect)?;
        if switch.is_some() {
            ask_for_account(&mut page);
        }
        let encrypted =
            console.cipher.encrypt(&PendingCookie { issuer, flow, next: next.clone() })?;
        let mut cookies = console.cookies.read(&parts.headers);
        if cookies.count(PENDING_PREFIX) >= MAX_PENDING_COOKIES {
            cookies.remove(PENDING_PREFIX);
        }
        cookies.set(&pending_cookie(page.query()), &encrypted, Some(PendingCookie::LIFETIME));
        Ok((cookies.into_headers(), Redirect::to(page.as_str())).into_response())
    };
    let failed = |error| SignInPage::new(&console, &parts, &next).respond(&Reason::Failed(error));
    Ok(started.await.unwrap_or_else(failed))
}

/// Makes the provider ask who is signing in, although it has a session. Many providers refuse
/// `select_account`, and Google documents no `login`.
fn ask_for_account(page: &mut Url) {
    let is_google = page.host_str() == Some("accounts.google.com");
    let kept: Vec<_> = (page.query_pairs().into_owned())
        .filter(|(name, _)| name != "prompt" && name != "login_hint")
        .collect();
    let prompt = if is_google { "select_account" } else { "login" };
    page.query_pairs_mut().clear().extend_pairs(kept).append_pair("prompt", prompt);
}

pub async fn callback(State(console): ConsoleState, parts: Parts) -> Response {
    let (mut cookies, name) =
        (console.cookies.read(&parts.headers), pending_cookie(parts.uri.query()));
    let pending: Option<PendingCookie> = console.cipher.decrypt(&cookies.get(&name));
    cookies.remove(&name);
    let next = pending.as_ref().map(|pending| pending.next.clone()).unwrap_or_default();
    let response = match finish(&console, &parts, &mut cookies, pending).await {
        Ok(()) => next.redirect().into_response(),
        Err(error) => SignInPage::new(&console, &parts, &next).respond(&Reason::Failed(error)),
    };
    (cookies.into_headers(), response).into_response()
}

async fn finish(
    console: &Console,
    parts: &Parts,
    cookies: &mut Cookies<'_>,
    pending: Option<PendingCookie>,
) -> Result<(), Error> {
    let PendingCookie { issuer, flow, .. } = pending.ok_or_else(|| {
        ErrorCode::Unauthenticated
            .because("this sign-in took too long, or did not begin in this browser")
            .with_hint("begin it again, with cookies allowed for this site")
    })?;
    let provider = Provider::named(console, &issuer)?;
    let (registration, answer) = (provider.registration().await?, query_string(&parts.uri)?);
    let bearer = registration.finish_sign_in(&provider.http, flow, answer).await?.bearer?;
    session::begin(console, parts, cookies, bearer.secret(), Some(issuer)).await
}
