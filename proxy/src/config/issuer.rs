//! `[[issuers]]`: the identity providers whose tokens dq accepts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use dq_api::IssuerName;
use dq_api::login::{LoginClient, LoginIssuer, TokenKind};
use dq_api::mapping::ExpectedClaims;
use dq_common::oidc::is_safe_to_fetch;
use serde::Deserialize;
use url::Url;

use super::{Checked, Within, ensure};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub name: IssuerName,
    /// Compared exactly: a trailing slash is part of it.
    pub issuer: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub jwks_url: Option<Url>,
    pub jwks_file: Option<PathBuf>,
    /// Makes dq itself the issuer: `dq-proxy token` signs with this key.
    pub signing_key_file: Option<PathBuf>,
    /// A private certificate authority, for discovery, the keys and the console's sign-in.
    pub ca_file: Option<PathBuf>,
    /// A header that carries the bare token, as a gateway in front of dq sets it.
    pub token_header: Option<String>,
    #[serde(default)]
    pub audiences: Vec<String>,
    #[serde(default)]
    pub manage_audiences: Vec<String>,
    #[serde(default = "ClaimPath::audience")]
    pub audience_claim: ClaimPath,
    #[serde(default = "ClaimPath::subject")]
    pub subject_claim: ClaimPath,
    #[serde(default = "ClaimPath::email")]
    pub email_claim: ClaimPath,
    /// Takes every email as verified.
    #[serde(default)]
    pub trust_email: bool,
    #[serde(default = "ClaimPath::groups")]
    pub groups_claims: Vec<ClaimPath>,
    #[serde(default)]
    pub required_claims: ExpectedClaims,
    #[serde(default)]
    pub log_claims: Vec<ClaimPath>,
    pub login: Option<LoginSettings>,
    pub manage_login: Option<LoginSettings>,
    /// The console's own client, in place of `manage_login`. Its secret is never published.
    console_login: Option<LoginSettings>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a claim's name, or a list of names that leads to a nested claim")]
pub enum ClaimPath {
    /// One literal name, dots and all.
    Name(String),
    Nested(Vec<String>),
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginSettings {
    pub client_id: String,
    pub client_secret_file: Option<PathBuf>,
    #[serde(default = "default_scopes")]
    pub scopes: Vec<String>,
    #[serde(default)]
    pub token: TokenKind,
    pub redirect_port: Option<u16>,
    #[serde(default)]
    pub params: BTreeMap<String, String>,
}

impl LoginSettings {
    pub fn client(&self) -> anyhow::Result<LoginClient> {
        let secret = self.client_secret_file.as_deref().map(super::read_text).transpose();
        Ok(LoginClient {
            client_id: self.client_id.clone(),
            client_secret: secret
                .context("client_secret_file")?
                .map(|secret| secret.trim().to_owned()),
            scopes: self.scopes.clone(),
            token: self.token,
            redirect_port: self.redirect_port,
            params: self.params.clone(),
        })
    }
}

fn default_scopes() -> Vec<String> {
    ["openid", "email", "offline_access"].map(String::from).into()
}

impl ClaimPath {
    fn audience() -> Self {
        Self::Name("aud".into())
    }

    fn subject() -> Self {
        Self::Name("sub".into())
    }

    fn email() -> Self {
        Self::Name("email".into())
    }

    fn groups() -> Vec<Self> {
        vec![Self::Name("groups".into())]
    }

    pub fn steps(&self) -> &[String] {
        match self {
            Self::Name(name) => std::slice::from_ref(name),
            Self::Nested(names) => names,
        }
    }
}

impl std::fmt::Display for ClaimPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.steps().join("."))
    }
}

pub(super) fn resolve_all(issuers: &mut [Issuer], folder: &Path) -> Checked {
    for at in 0..issuers.len() {
        issuers[at].resolve(folder).within(at)?;
        issuers[..at].iter().try_for_each(|other| issuers[at].differs_from(other)).within(at)?;
    }
    Ok(())
}

impl Issuer {
    /// Every value of `iss` that means this issuer.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        [&self.issuer].into_iter().chain(&self.aliases).map(String::as_str)
    }

    /// What a client needs to sign in here. It reads the clients' secrets.
    pub fn login_clients(&self) -> anyhow::Result<LoginIssuer> {
        Ok(LoginIssuer {
            name: self.name.clone(),
            issuer: self.issuer.clone(),
            login: self.login.as_ref().map(LoginSettings::client).transpose()?,
            manage_login: self.manage_login.as_ref().map(LoginSettings::client).transpose()?,
        })
    }

    pub fn console_login(&self) -> Option<&LoginSettings> {
        self.console_login.as_ref().or(self.manage_login.as_ref())
    }

    /// An HTTP client that trusts what this issuer's `ca_file` says.
    pub fn http_client(&self) -> anyhow::Result<reqwest::ClientBuilder> {
        let client = reqwest::Client::builder();
        let Some(file) = &self.ca_file else { return Ok(client) };
        let pem = super::read_text(file).context("ca_file")?;
        let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        anyhow::ensure!(
            !roots.is_empty(),
            "ca_file: {} holds no certificate in PEM",
            file.display()
        );
        Ok(client.tls_certs_only(roots))
    }

    fn resolve(&mut self, folder: &Path) -> Checked {
        let logins = [&mut self.login, &mut self.manage_login, &mut self.console_login];
        let logins = logins.into_iter().flatten();
        let files = [&mut self.jwks_file, &mut self.signing_key_file, &mut self.ca_file];
        for file in logins.map(|login| &mut login.client_secret_file).chain(files).flatten() {
            *file = folder.join(&file);
        }
        ensure(!self.name.as_str().is_empty(), "name", "is empty")?;
        let header = self.token_header.as_deref().map(str::parse::<hyper::header::HeaderName>);
        ensure(!matches!(header, Some(Err(_))), "token_header", "is not the name of a header")?;
        self.check_key_source()?;
        self.check_audiences()
    }

    fn check_key_source(&self) -> Checked {
        const HTTPS_ONLY: &str = "must be an https URL (plain http is allowed on loopback only)";
        match (&self.jwks_url, &self.jwks_file, &self.signing_key_file) {
            (None, None, None) => {
                let safe = self.issuer.parse().is_ok_and(|url| is_safe_to_fetch(&url));
                ensure(
                    safe,
                    "issuer",
                    format!("{HTTPS_ONLY}, unless `jwks_url` or `jwks_file` is set"),
                )
            }
            (Some(url), None, None) => ensure(is_safe_to_fetch(url), "jwks_url", HTTPS_ONLY),
            (None, Some(_), None) | (None, None, Some(_)) => Ok(()),
            _ => ensure(
                false,
                "jwks_file",
                "give only one of `jwks_url`, `jwks_file` and `signing_key_file`",
            ),
        }
    }

    fn check_audiences(&self) -> Checked {
        let lists = [("audiences", &self.audiences), ("manage_audiences", &self.manage_audiences)];
        let any = lists.iter().any(|(_, list)| !list.is_empty());
        ensure(any, "audiences", "name the audience of the tokens that are meant for dq")?;
        for (key, list) in lists {
            ensure(!list.contains(&String::new()), key, "an audience is empty")?;
            ensure(
                !list.iter().any(|audience| audience == "account"),
                key,
                "Keycloak gives `account` to the tokens of every client: add an Audience mapper for dq, and name that audience",
            )?;
        }
        match self.audiences.iter().find(|audience| self.manage_audiences.contains(audience)) {
            Some(both) => ensure(
                false,
                "manage_audiences",
                format!(
                    "`{both}` is also in `audiences`, so one token could both query and manage"
                ),
            ),
            None => Ok(()),
        }
    }

    fn differs_from(&self, other: &Self) -> Checked {
        ensure(self.name != other.name, "name", format!("two issuers are named `{}`", self.name))?;
        let shared = self.spellings().any(|mine| other.spellings().any(|theirs| mine == theirs));
        ensure(!shared, "issuer", format!("it, or an alias, already belongs to `{}`", other.name))
    }
}
