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
use url::form_urlencoded;

use super::offer::{Offer, Reason, console_url};
use super::{Destination, session};
use crate::config::{Config, Issuer, Login};
use crate::web::console::cookies::Cookies;
use crate::web::console::seal::Sealed;
use crate::web::console::view::Problem;
use crate::web::console::{Console, Shared};
use crate::web::request::query_string;

const PENDING: &str = "pending-";
/// Sign-ins that were never finished must not pile up until requests are too large to pass.
const MOST_PENDING_COOKIES: usize = 5;

pub struct Provider {
    name: IssuerName,
    issuer: String,
    client: LoginClient,
    http: ProviderClient,
    /// Discovered at the first sign-in, so that dq starts while a provider is down.
    registration: OnceCell<Registration>,
}

/// What the browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
struct Pending {
    issuer: IssuerName,
    flow: PendingSignIn,
    next: Destination,
}

impl Sealed for Pending {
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

    fn new(issuer: &Issuer, login: &Login) -> anyhow::Result<Self> {
        let mut client = login.client()?;
        // A refresh token would outlive signing out. The provider's own session renews a sign-in.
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

/// Each sign-in has a cookie of its own, named after its state, so that tabs do not undo each other.
fn pending_cookie(query: Option<&str>) -> String {
    let mut pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let (_, state) = pairs.find(|(name, _)| name == "state").unwrap_or_default();
    format!("{PENDING}{}", hex::encode(&Hash::of(&[state.as_bytes()]).0[..4]))
}

pub async fn start(State(console): Shared, parts: Parts) -> Result<Response, Problem> {
    #[derive(Deserialize)]
    struct QueryInput {
        issuer: IssuerName,
        #[serde(default)]
        next: Destination,
    }
    let QueryInput { issuer, next } = query_string(&parts.uri)?;
    let started = async {
        let mut redirect = console_url(console.service.config(), &parts.headers)?;
        redirect.set_path(&format!("{}callback", redirect.path()));
        let registration = Provider::named(&console, &issuer)?.registration().await?;
        let (page, flow) = registration.start_sign_in(redirect)?;
        let sealed = console.seal.close(&Pending { issuer, flow, next: next.clone() })?;
        let mut cookies = console.jar.of(&parts.headers);
        if cookies.count(PENDING) >= MOST_PENDING_COOKIES {
            cookies.remove(PENDING);
        }
        cookies.set(&pending_cookie(page.query()), &sealed, Some(Pending::LIFETIME));
        Ok((cookies.into_headers(), Redirect::to(page.as_str())).into_response())
    };
    let failed = |error| Offer::new(&console, &parts, &next).page(&Reason::Failed(error));
    Ok(started.await.unwrap_or_else(failed))
}

pub async fn callback(State(console): Shared, parts: Parts) -> Response {
    let (mut cookies, name) = (console.jar.of(&parts.headers), pending_cookie(parts.uri.query()));
    let pending: Option<Pending> = console.seal.open(&cookies.get(&name));
    cookies.remove(&name);
    let next = pending.as_ref().map(|pending| pending.next.clone()).unwrap_or_default();
    let response = match finish(&console, &parts, &mut cookies, pending).await {
        Ok(()) => next.redirect().into_response(),
        Err(error) => Offer::new(&console, &parts, &next).page(&Reason::Failed(error)),
    };
    (cookies.into_headers(), response).into_response()
}

async fn finish(
    console: &Console,
    parts: &Parts,
    cookies: &mut Cookies<'_>,
    pending: Option<Pending>,
) -> Result<(), Error> {
    let Pending { issuer, flow, .. } = pending.ok_or_else(|| {
        ErrorCode::Unauthenticated
            .because("this sign-in took too long, or did not begin in this browser")
            .with_hint("begin it again, with cookies allowed for this site")
    })?;
    let provider = Provider::named(console, &issuer)?;
    let (registration, answer) = (provider.registration().await?, query_string(&parts.uri)?);
    let bearer = registration.finish_sign_in(&provider.http, flow, answer).await?.bearer?;
    session::begin(console, parts, cookies, bearer.secret(), Some(issuer)).await
}
