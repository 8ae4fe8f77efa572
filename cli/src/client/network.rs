//! Connects to an address, with its HTTP proxy and certificates, and explains connection errors.

use std::time::Duration;

use dq_api::{Error, ErrorCode};
use dq_common::root_cause;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Method, Proxy, RequestBuilder, redirect};
use url::Url;

use super::{Address, env_var};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends a request that gets no response although the service answers probes.
const READ_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const SANDBOX_VARIABLES: [&str; 3] =
    ["SANDBOX_RUNTIME", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_NETWORK_PROXY_ACTIVE"];

#[derive(Clone)]
pub struct Network {
    pub address: Address,
    http: reqwest::Client,
    /// The origin of the HTTP proxy in use, without its credentials.
    http_proxy: Option<String>,
}

impl Network {
    pub fn to(address: Address) -> Result<Self, Error> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("dq/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the token and the SQL to a place that nobody chose.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        let mut http_proxy = None;
        if let Some(path) = address.socket() {
            builder = builder.unix_socket(path).no_proxy();
        } else if let Some((proxy, origin)) = explicit_proxy()? {
            (builder, http_proxy) = (builder.proxy(proxy), Some(origin));
        } else {
            http_proxy = environment_proxy(&address);
        }
        let is_https = |url: &str| url.starts_with("https:");
        let uses_tls = is_https(&address.join("")) || http_proxy.as_deref().is_some_and(is_https);
        if !uses_tls {
            // Loading the system's roots takes longer than a small query does.
            builder = builder.tls_certs_only([]);
        } else if let Some(file) = env_var("SSL_CERT_FILE") {
            // macOS would ignore the variable if it were left to the platform.
            builder = builder.tls_certs_merge(certificates(&file)?);
        }
        let http = builder.build().map_err(|error| {
            ErrorCode::BadRequest.because(format!("cannot set up TLS: {}", root_cause(&error)))
        })?;
        Ok(Self { address, http, http_proxy })
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, self.address.join(route))
    }

    /// Probes the service every `timeout`, and returns only when a probe gets no answer in that
    /// time.
    pub async fn until_unresponsive(&self, timeout: Duration) {
        loop {
            tokio::time::sleep(timeout).await;
            let probe = self.request(Method::GET, "/healthz").send();
            // Any result counts as an answer, even a refused connection, because a proxy that is
            // shutting down still finishes its queries.
            if tokio::time::timeout(timeout, probe).await.is_err() {
                return;
            }
        }
    }

    /// The address and the HTTP proxy, for errors.
    pub fn describe(&self) -> String {
        match &self.http_proxy {
            Some(proxy) => format!("{} (through the HTTP proxy {proxy})", self.address),
            None => self.address.to_string(),
        }
    }

    pub fn timeout_error(&self) -> Error {
        let message = format!("{} does not answer", self.describe());
        ErrorCode::Unavailable.because(message).with_hint("try again later")
    }

    pub fn connection_lost(&self, why: &str) -> Error {
        let message = format!("the connection to {} broke: {why}", self.describe());
        ErrorCode::Unavailable.because(message).with_hint("try again")
    }

    pub fn request_error(&self, error: reqwest::Error) -> Error {
        let error = error.without_url();
        let why = root_cause(&error);
        if error.is_connect() {
            let message = format!("cannot reach {}: {why}", self.describe());
            ErrorCode::Unavailable.because(message).with_hint(self.connection_hint(&why))
        } else if error.is_timeout() {
            self.timeout_error()
        } else if error.is_builder() {
            ErrorCode::BadRequest.because(format!("cannot make the request: {why}"))
        } else {
            self.connection_lost(&why)
        }
    }

    fn connection_hint(&self, why: &str) -> &'static str {
        let sandboxed = SANDBOX_VARIABLES.iter().any(|name| env_var(name).is_some());
        let has_proxy = env_var("HTTP_PROXY").or_else(|| env_var("http_proxy")).is_some();
        if why.contains("certificate") {
            "for a private certificate authority, set SSL_CERT_FILE to its PEM file"
        } else if !sandboxed {
            "check DQ_URL, and that the service is running"
        } else if self.address.socket().is_some() {
            "the sandbox may forbid Unix sockets: ask the user to allow it, or for an http:// DQ_URL"
        } else if has_proxy && self.http_proxy.is_none() {
            "NO_PROXY bypassed the sandbox's way out: set DQ_PROXY=\"$HTTP_PROXY\""
        } else {
            "the sandbox may block this address: ask the user to allow it"
        }
    }
}

/// The HTTP proxy that `DQ_PROXY` names, and its origin. `NO_PROXY` does not apply to it.
fn explicit_proxy() -> Result<Option<(Proxy, String)>, Error> {
    let Some(text) = env_var("DQ_PROXY") else {
        return Ok(None);
    };
    let invalid = || ErrorCode::BadRequest.because("DQ_PROXY is not like http://HOST:PORT");
    let text = if text.contains("://") { text } else { format!("http://{text}") };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(invalid)?;
    let origin = url.origin().ascii_serialization();
    Ok(Some((Proxy::all(url).map_err(|_| invalid())?, origin)))
}

/// The proxy that reqwest picks by `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
fn environment_proxy(address: &Address) -> Option<String> {
    let proxy = Matcher::from_env().intercept(&address.join("/").parse().ok()?)?;
    Some(proxy.uri().to_string().trim_end_matches('/').to_owned())
}

fn certificates(file: &str) -> Result<Vec<Certificate>, Error> {
    let refuse = |why: &str| {
        ErrorCode::BadRequest.because(format!("cannot use SSL_CERT_FILE ({file}): {why}"))
    };
    let pem = std::fs::read(file).map_err(|error| refuse(&root_cause(&error)))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| refuse("it holds no PEM certificate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_service_that_answers_nothing_is_unresponsive() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("dq.sock");
        let _never_accepts = tokio::net::UnixListener::bind(&socket).unwrap();
        let network = Network::to(format!("unix:{}", socket.display()).parse().unwrap()).unwrap();
        let unresponsive = network.until_unresponsive(Duration::from_millis(10));
        assert!(tokio::time::timeout(Duration::from_secs(60), unresponsive).await.is_ok());
    }
}
