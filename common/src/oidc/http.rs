//! The HTTP client for a provider. Its requests are limited in time and size, and follow no
//! redirect.

use std::fmt::Display;
use std::time::Duration;

use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Limited};
use oauth2::{
    AsyncHttpClient, ErrorResponseType, HttpRequest, HttpResponse, RequestTokenError,
    StandardErrorResponse,
};
use reqwest::{ClientBuilder, RequestBuilder};
use url::{Host, Url};

use crate::root_cause;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1024 * 1024;
const MAX_EXPLANATION_BYTES: usize = 500;

#[derive(Debug, Clone)]
pub struct ProviderClient(reqwest::Client);

impl ProviderClient {
    pub fn to(issuer: &str) -> Result<Self, Error> {
        Self::from_builder(issuer, reqwest::Client::builder())
    }

    /// Creates a client from a builder with extra settings, such as a private certificate
    /// authority.
    pub fn from_builder(issuer: &str, builder: ClientBuilder) -> Result<Self, Error> {
        // Plain HTTP is for loopback, and must not leave the machine through an HTTP proxy.
        let builder = if issuer.starts_with("http:") { builder.no_proxy() } else { builder };
        // A redirect would carry a code or a refresh token to wherever it points.
        let builder = builder.redirect(reqwest::redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
        let builder = builder.user_agent(concat!("dq/", env!("CARGO_PKG_VERSION")));
        builder.build().map(Self).map_err(|error| connection_error(&error))
    }

    pub(super) fn get(&self, url: &Url) -> RequestBuilder {
        self.0.get(url.clone())
    }

    pub(super) fn post(&self, url: &Url) -> RequestBuilder {
        self.0.post(url.clone())
    }
}

impl<'c> AsyncHttpClient<'c> for ProviderClient {
    type Error = Error;
    type Future = BoxFuture<'c, Result<HttpResponse, Error>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let (head, body) = request.into_parts();
        let request = self.0.request(head.method, head.uri.to_string());
        Box::pin(send(request.headers(head.headers).body(body)))
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<HttpResponse, Error> {
    let response = request.send().await.map_err(|error| connection_error(&error))?;
    let status = response.status();
    if status.is_server_error() || status == reqwest::StatusCode::TOO_MANY_REQUESTS {
        return Err(ErrorCode::Unavailable.because(format!("the provider answered {status}")));
    }
    let (head, body) = hyper::Response::from(response).into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
    let body = body.map_err(|error| connection_error(error.as_ref()))?;
    Ok(HttpResponse::from_parts(head, body.to_bytes().into()))
}

fn connection_error(error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = root_cause(error);
    let url = error.downcast_ref().and_then(reqwest::Error::url);
    let place = url.map(|url| format!(" at {}", url.authority())).unwrap_or_default();
    ErrorCode::Unavailable.because(format!("cannot reach the provider{place}: {cause}"))
}

/// Converts an error of the token endpoint. A reply that could not be parsed is left out of the
/// message, because it may hold tokens.
pub(super) fn token_error<Code: ErrorResponseType + Display + 'static>(
    error: RequestTokenError<Error, StandardErrorResponse<Code>>,
) -> Error {
    let unusable = |why: &str| {
        ErrorCode::Unavailable.because(format!("the provider's reply is not OAuth: {why}"))
    };
    match error {
        RequestTokenError::Request(error) => error,
        RequestTokenError::ServerResponse(reply) => {
            refusal(&reply.error().to_string(), reply.error_description().map(String::as_str))
        }
        RequestTokenError::Parse(error, _) => {
            unusable(&format!("it cannot be read at `{}`", error.path()))
        }
        RequestTokenError::Other(why) => unusable(&why),
    }
}

pub(super) fn refusal(code: &str, description: Option<&str>) -> Error {
    let said = description.map_or_else(|| code.to_owned(), |words| format!("{code} ({words})"));
    let message = format!("the provider refused: {}", shorten(&said, MAX_EXPLANATION_BYTES));
    let error = ErrorCode::Unauthenticated.because(message);
    match code {
        _ if said.contains("AADSTS90009:") => error.with_hint(
            "the operator must write the login's scope as `APP_ID/access`, without `api://`",
        ),
        "invalid_scope" if said.contains("not configured for the authorization server") => error.with_hint(
            "the operator must fix the login's `scopes`: a custom authorization server of Okta has no `groups` scope by default",
        ),
        "invalid_client" | "unauthorized_client" => error.with_hint(
            "the operator must register the login's `client_id` as a native (public) client that may use this flow",
        ),
        "invalid_scope" | "invalid_target" => error.with_hint(
            "the operator must fix the login's `scopes` or `params` in the proxy's configuration",
        ),
        _ => error,
    }
}

/// Whether `url` uses HTTPS or stays on loopback. Keys and tokens that are sent unencrypted could
/// be read or replaced in transit.
pub fn is_safe_to_fetch(url: &Url) -> bool {
    let loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && loopback)
}
