//! `[[issuers]]`: the identity providers whose tokens dq accepts.

mod claim_path;
mod login;

use std::path::{Path, PathBuf};

use anyhow::Context;
use dq_api::IssuerName;
use dq_api::login::LoginIssuer;
use dq_api::mapping::ExpectedClaims;
use dq_common::oidc::is_safe_to_fetch;
use serde::Deserialize;
use url::Url;

pub use self::claim_path::ClaimPath;
pub use self::login::LoginSettings;
use super::{Checked, Within, ensure};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub name: IssuerName,
    /// The `iss` of the provider's tokens. It is compared exactly, including a trailing slash.
    pub issuer: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub jwks_url: Option<Url>,
    pub jwks_file: Option<PathBuf>,
    /// If this is set, dq itself is the issuer, and `dq-proxy token` signs with this key.
    pub signing_key_file: Option<PathBuf>,
    /// A private certificate authority, which the proxy trusts for all its requests to the provider.
    pub ca_file: Option<PathBuf>,
    /// The header in which a gateway in front of dq passes the token, without `Bearer`.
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
    /// Whether every email counts as verified, whatever `email_verified` says.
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
    /// The client that the console uses instead of `manage_login`. Its secret is never published.
    console_login: Option<LoginSettings>,
}

pub(super) fn resolve_all(issuers: &mut [Issuer], folder: &Path) -> Checked {
    for index in 0..issuers.len() {
        issuers[index].resolve(folder).within(index)?;
        issuers[..index]
            .iter()
            .try_for_each(|other| issuers[index].check_distinct_from(other))
            .within(index)?;
    }
    Ok(())
}

impl Issuer {
    /// Every value of `iss` that means this issuer.
    pub fn iss_values(&self) -> impl Iterator<Item = &str> {
        [&self.issuer].into_iter().chain(&self.aliases).map(String::as_str)
    }

    /// The settings that `dqctl login` needs for this issuer. This reads the secret files.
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

    /// Whether people sign in with this client to query. That is the client of `login`, and any
    /// other whose id is a query audience, unless it is configured for managing.
    pub fn is_query_client(&self, client_id: &str) -> bool {
        // Entra accepts a client's id in either letter case, and puts it in tokens in lower case.
        let is_client = |id: &String| id.eq_ignore_ascii_case(client_id);
        self.login.iter().any(|login| is_client(&login.client_id))
            || (self.audiences.iter().any(is_client)
                && !self.manage_logins().any(|(_, login)| is_client(&login.client_id)))
    }

    /// The logins that give manage tokens, each with its key in the configuration.
    pub fn manage_logins(&self) -> impl Iterator<Item = (&'static str, &LoginSettings)> {
        let logins = [("manage_login", &self.manage_login), ("console_login", &self.console_login)];
        logins.into_iter().filter_map(|(key, login)| Some((key, login.as_ref()?)))
    }

    /// An HTTP client for the provider. If `ca_file` is set, it trusts only those certificates.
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

    fn check_distinct_from(&self, other: &Self) -> Checked {
        ensure(self.name != other.name, "name", format!("two issuers are named `{}`", self.name))?;
        let shared = self.iss_values().any(|mine| other.iss_values().any(|theirs| mine == theirs));
        ensure(!shared, "issuer", format!("it, or an alias, already belongs to `{}`", other.name))
    }
}
