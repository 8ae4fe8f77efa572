//! Reads an issuer's keys from a file or fetches them from the provider, with limits on time and
//! size.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use dq_common::oidc::is_safe_to_fetch;
use reqwest::redirect::Policy;
use serde::Deserialize;
use url::Url;

use super::key_set::KeySet;
use super::local;
use crate::config::{self, Issuer};
use crate::key_file::PrivateKey;

const FETCH_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

pub enum KeySource {
    Discovery { http: reqwest::Client, url: Url, iss_values: Vec<String> },
    Url { http: reqwest::Client, url: Url },
    File(PathBuf),
    OwnKey(PathBuf),
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: Url,
}

impl KeySource {
    pub fn of(issuer: &Issuer) -> anyhow::Result<Self> {
        Ok(if let Some(file) = &issuer.signing_key_file {
            Self::OwnKey(file.clone())
        } else if let Some(file) = &issuer.jwks_file {
            Self::File(file.clone())
        } else if let Some(url) = &issuer.jwks_url {
            Self::Url { http: http_client(issuer, url)?, url: url.clone() }
        } else {
            let base = issuer.issuer.trim_end_matches('/');
            let url = format!("{base}/.well-known/openid-configuration").parse()?;
            let iss_values = issuer.iss_values().map(String::from).collect();
            Self::Discovery { http: http_client(issuer, &url)?, url, iss_values }
        })
    }

    /// Reads the keys if they are in a file, and gives `None` if they must be fetched.
    pub fn read_file(&self) -> Option<anyhow::Result<KeySet>> {
        let (key, path, json) = match self {
            Self::Discovery { .. } | Self::Url { .. } => return None,
            Self::File(path) => ("jwks_file", path, config::read_text(path)),
            Self::OwnKey(path) => {
                ("signing_key_file", path, PrivateKey::load(path).map(|key| local::key_set(&key)))
            }
        };
        let parse = |json: String| KeySet::parse(&json).with_context(|| path.display().to_string());
        Some(json.and_then(parse).context(key))
    }

    pub async fn fetch(&self) -> anyhow::Result<KeySet> {
        let (http, url) = match self {
            Self::Discovery { http, url, iss_values } => {
                (http, discover(http, url, iss_values).await?)
            }
            Self::Url { http, url } => (http, url.clone()),
            Self::File(_) | Self::OwnKey(_) => return self.read_file().context("no file")?,
        };
        KeySet::parse(&get(http, &url).await?).with_context(|| format!("the reply of {url}"))
    }
}

/// Whether both issuers fetch their keys from the same provider, and trust the same authority.
pub fn fetch_the_same_keys(a: &Issuer, b: &Issuer) -> bool {
    let fetches = |it: &Issuer| it.jwks_file.is_none() && it.signing_key_file.is_none();
    let same_provider = a.issuer == b.issuer && a.jwks_url == b.jwks_url;
    fetches(a) && fetches(b) && same_provider && a.ca_file == b.ca_file
}

fn http_client(issuer: &Issuer, url: &Url) -> anyhow::Result<reqwest::Client> {
    let redirects = Policy::custom(|next| {
        if is_safe_to_fetch(next.url()) && next.previous().len() <= MAX_REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    let mut client = issuer
        .http_client()?
        .timeout(FETCH_TIMEOUT)
        .redirect(redirects)
        .user_agent(concat!("dq-proxy/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Plain HTTP is allowed only on loopback. An HTTP proxy would carry the request off this
        // machine unencrypted.
        client = client.no_proxy();
    }
    Ok(client.build()?)
}

async fn discover(http: &reqwest::Client, url: &Url, iss_values: &[String]) -> anyhow::Result<Url> {
    let Discovery { issuer, jwks_uri } = serde_json::from_str(&get(http, url).await?)
        .with_context(|| format!("{url} is not a discovery document"))?;
    if !iss_values.contains(&issuer) {
        bail!(
            "the provider calls itself {issuer:?}: copy that into `issuer` exactly, with or without its trailing slash"
        );
    }
    ensure!(
        is_safe_to_fetch(&jwks_uri),
        "the provider's keys are at {jwks_uri}, which is not https"
    );
    Ok(jwks_uri)
}

async fn get(http: &reqwest::Client, url: &Url) -> anyhow::Result<String> {
    let mut response = http.get(url.clone()).send().await?;
    ensure!(response.status().is_success(), "{url} answered {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() <= MAX_DOCUMENT_BYTES,
            "{url} sent more than {MAX_DOCUMENT_BYTES} bytes"
        );
    }
    dq_api::text::decode(&body).with_context(|| format!("the reply of {url}"))
}
