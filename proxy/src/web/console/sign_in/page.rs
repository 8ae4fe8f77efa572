//! The sign-in page.

use axum::http::header::{HOST, REFRESH};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use dq_api::{Error, ErrorCode, IssuerName};
use dq_common::oidc::is_safe_to_fetch;
use maud::{Markup, html};
use url::Url;

use super::Destination;
use crate::auth::local;
use crate::config::Config;
use crate::web::console::Console;
use crate::web::console::view::{self, Page, Tone, link};

/// The URL of `/console/`, as browsers see it. Without `public_url`, the `Host` header is trusted
/// only on loopback, or over dq's own TLS.
pub fn console_url(config: &Config, headers: &HeaderMap) -> Result<Url, Error> {
    let direct = || {
        let scheme = if config.tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", headers.get(HOST)?.to_str().ok()?).parse().ok();
        url.filter(is_safe_to_fetch)
    };
    let mut url = config.public_url.clone().or_else(direct).ok_or_else(|| {
        ErrorCode::Unavailable
            .because("dq does not know the address at which browsers reach it")
            .with_hint("the operator must set `public_url`, such as to `https://dq.example.com`")
    })?;
    url.set_path(&format!("{}/console/", url.path().trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

/// Why the sign-in page is shown.
pub enum Reason {
    FirstVisit,
    SignedOut,
    Expired {
        provider: Option<IssuerName>,
    },
    /// A form was posted after the session had expired.
    FormNotSaved,
    Failed(Error),
}

pub struct SignInPage<'a> {
    console: &'a Console,
    url: Result<Url, Error>,
    next: &'a Destination,
}

impl<'a> SignInPage<'a> {
    pub fn new(console: &'a Console, parts: &Parts, next: &'a Destination) -> Self {
        Self { console, url: console_url(console.service.config(), &parts.headers), next }
    }

    pub fn respond(&self, reason: &Reason) -> Response {
        let (status, body) = match (&self.url, reason) {
            (Err(error), _) => (view::status(error), view::error_notice(error)),
            (Ok(url), Reason::Failed(error)) => (view::status(error), self.methods(url, reason)),
            (Ok(url), Reason::SignedOut) => (StatusCode::OK, self.methods(url, reason)),
            (Ok(url), _) => (StatusCode::UNAUTHORIZED, self.methods(url, reason)),
        };
        // This uses `Refresh`, because after a search form the content security policy would block
        // a redirect to the provider.
        let renewal = match (&self.url, reason) {
            (Ok(url), Reason::Expired { provider: Some(issuer) }) => {
                Some((REFRESH, format!("0; url={}", self.start_link(url, issuer))))
            }
            _ => None,
        };
        let body = html! { .card.dialog { h1 { "Sign in to dq" } (body) } };
        (status, AppendHeaders(renewal), Page::without_section("Sign in", body)).into_response()
    }

    /// The link is absolute, so that the sign-in's cookie is set on the host that the provider
    /// redirects back to.
    fn start_link(&self, url: &Url, issuer: &IssuerName) -> String {
        format!(
            "{url}{}",
            link("start", [("issuer", issuer.as_str()), ("next", self.next.as_str())])
        )
    }

    fn methods(&self, url: &Url, reason: &Reason) -> Markup {
        let providers = &self.console.providers;
        let issuers = &self.console.service.config().issuers;
        let managing = || issuers.iter().filter(|issuer| !issuer.manage_audiences.is_empty());
        let accepts_token =
            managing().any(|it| it.console_login().is_none() && it.token_header.is_none());
        html! {
            (explanation(reason, self.next))
            @for provider in providers {
                a.button.primary href=(self.start_link(url, provider.name())) {
                    "Continue with " (provider.name())
                }
                a.button.quiet href={ (self.start_link(url, provider.name())) "&switch" } {
                    "Use another account at " (provider.name())
                }
            }
            @if accepts_token && providers.is_empty() {
                (self.token_form())
            } @else if accepts_token {
                details { summary { "Use a token instead" } (self.token_form()) }
            } @else if managing().next().is_none() {
                (view::notice(Tone::Warning, "Nobody can sign in yet.", view::prose(
                    "An issuer needs `manage_audiences`. `dq-proxy init --local` adds such a one.",
                )))
            } @else if providers.is_empty() {
                p { "Open the console through your company’s gateway, which signs you in." }
            }
        }
    }

    fn token_form(&self) -> Markup {
        let has_local = self.console.service.config().issuer(&local::NAME.into()).is_some();
        html! {
            form.stack method="post" action="sign-in" {
                input type="hidden" name="next" value=(self.next.as_str());
                label {
                    span { "Manage token" }
                    input type="password" name="token" required autocomplete="off";
                }
                @if has_local {
                    p.help {
                        "On dq’s host, this prints one:"
                        code.command {
                            "dq-proxy token --manage --subject NAME --group dq-admins --group "
                            "dq-auditors"
                        }
                    }
                }
                button.primary[self.console.providers.is_empty()] { "Sign in" }
            }
        }
    }
}

fn explanation(reason: &Reason, next: &Destination) -> Markup {
    match reason {
        Reason::FirstVisit => {
            html! { p.muted { "For the admins, auditors, approvers and revealers of this proxy." } }
        }
        Reason::SignedOut => view::notice(Tone::Good, "You have signed out.", html! {}),
        Reason::Expired { .. } => view::notice(
            Tone::Plain,
            "Your sign-in ran out.",
            html! { "Sign in again to go on where you were." },
        ),
        Reason::FormNotSaved if !next.has_fields() => view::notice(
            Tone::Warning,
            "Your sign-in ran out, so nothing was done.",
            html! { "Sign in here, and fill in the form again." },
        ),
        Reason::FormNotSaved => view::notice(
            Tone::Warning,
            "Your sign-in ran out, so nothing was saved.",
            html! { "Your input is kept. Sign in here to get back to it." },
        ),
        Reason::Failed(error) => view::error_notice(error),
    }
}
