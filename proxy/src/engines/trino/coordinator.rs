//! HTTP requests to the coordinator, as one role's user.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};
use url::{Position, Url};

use super::address::{Address, Home};
use super::error::Failure;
use crate::engines::settings::Settings;
use crate::engines::shared::account::Account;
use crate::engines::shared::cache::Cache;

const STATEMENTS: &str = "/v1/statement";
/// The password and the certificates are read again after this time, or after a failure.
const CLIENT_MAX_AGE: Duration = Duration::from_mins(1);
/// Trino answers each request within a second, even if it has no rows yet.
const MIN_READ_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a request for a page is repeated, while a gateway or the network fails.
const RETRY_TIME: Duration = Duration::from_secs(3);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Coordinator {
    pub address: Address,
    pub account: Account,
    client: Cache<Client>,
}

/// Where a statement's next page is. Whoever knows it can read the rows, so it is never logged.
#[derive(Clone)]
pub struct PageLink {
    client: Arc<Client>,
    url: String,
}

impl Coordinator {
    pub fn new(address: Address, settings: &Settings) -> Self {
        let account = Account::new(settings, "give the role a read-only user");
        Self { address, account, client: Cache::default() }
    }

    /// Sends a statement. It is sent again only if Trino refused the password, which may have changed.
    pub async fn submit(
        &self,
        sql: &str,
        headers: HeaderMap,
    ) -> Result<(Arc<Client>, Response), Failure> {
        let url = format!("{}{STATEMENTS}", self.address.origin());
        let post = async |client: Arc<Client>| {
            let request = client.post(&url).headers(headers.clone()).body(sql.to_owned());
            let response = send(request).await.inspect_err(|_| self.client.evict(Duration::ZERO));
            Ok((client, response?))
        };
        if let Some(client) = self.client.get(CLIENT_MAX_AGE) {
            match post(client).await {
                Err(Failure::Status(StatusCode::UNAUTHORIZED, _)) => {}
                outcome => return outcome,
            }
        }
        post(self.client.refresh(self.build_client()).await.map_err(Failure::Unreachable)?).await
    }

    /// Only the path of `next_uri` is used, so that no reply can send the password to another host.
    pub fn link(&self, client: &Arc<Client>, next_uri: &str) -> Result<PageLink, Failure> {
        let url = Url::parse(next_uri).ok().filter(|url| url.path().starts_with(STATEMENTS));
        let url = url.ok_or_else(|| Failure::malformed("a link that leads to no statement"))?;
        let url = format!("{}{}", self.address.origin(), &url[Position::BeforePath..]);
        Ok(PageLink { client: Arc::clone(client), url })
    }

    async fn build_client(&self) -> anyhow::Result<Client> {
        let Address { tls, connect_timeout, .. } = &self.address;
        let builder = Client::builder()
            .default_headers(self.fixed_headers().await?)
            .user_agent(concat!("dq/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(rustls::ClientConfig::clone(tls.connector()?.config()))
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(*connect_timeout)
            .read_timeout(MIN_READ_TIMEOUT.max(*connect_timeout));
        Ok(builder.build()?)
    }

    async fn fixed_headers(&self) -> anyhow::Result<HeaderMap> {
        let (Home { catalog, schema }, user) = (&self.address.home, &self.account.user);
        let password = self.account.password().await?;
        let values = [
            ("x-trino-source", Some("dq")),
            // Without this, Trino rounds every time to milliseconds.
            ("x-trino-client-capabilities", Some("PARAMETRIC_DATETIME")),
            ("x-trino-time-zone", Some("UTC")),
            ("x-trino-catalog", catalog.as_deref()),
            ("x-trino-schema", schema.as_deref()),
            // Beside a password, this would ask to impersonate, if Trino maps logins to other names.
            ("x-trino-user", password.is_none().then_some(user)),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in values {
            if let Some(value) = value {
                headers.insert(name, value.parse().with_context(|| format!("cannot send {name}"))?);
            }
        }
        if let Some(password) = password {
            let login = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
            let mut value = HeaderValue::try_from(format!("Basic {login}"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        Ok(headers)
    }
}

impl PageLink {
    /// Trino gives the same page until the next one is asked for, so the request can be repeated.
    pub async fn fetch(&self) -> Result<Response, Failure> {
        let give_up = Instant::now() + RETRY_TIME;
        loop {
            match send(self.client.get(&self.url)).await {
                Err(failure) if failure.may_pass() && Instant::now() < give_up => {
                    sleep(RETRY_INTERVAL).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Stops the statement on the cluster.
    pub async fn cancel(&self) -> Result<(), Failure> {
        send(self.client.delete(&self.url)).await.map(drop)
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    Err(Failure::of_status(response.status(), &String::from_utf8_lossy(&start)))
}
