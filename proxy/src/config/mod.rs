//! The configuration file. A [`Config`] that was loaded has been checked, and its paths resolved.

mod issuer;
mod limits;
mod masks;
mod notes;
mod password;
mod problem;
mod requests;
mod source;
mod store;
mod store_url;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use dq_api::mapping::Selector;
use dq_api::{IssuerName, RoleName, SourceName};
use ipnet::IpNet;
use serde::Deserialize;
use url::Url;

pub use self::issuer::{ClaimPath, Issuer, LoginSettings};
pub use self::limits::Limits;
pub use self::masks::ColumnRule;
pub use self::notes::{Notes, TableNotes, Term};
pub use self::password::Password;
pub use self::problem::Problem;
use self::problem::{Checked, Within, ensure};
pub use self::requests::RequestableRole;
pub use self::source::{DatabaseUrl, Role, Source};
pub use self::store::{Database, Store};

pub const DEFAULT_PORT: u16 = 8470;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default = "default_listen")]
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    pub tls: Option<Tls>,
    /// Where Prometheus reads `/metrics`.
    pub metrics_listen: Option<SocketAddr>,
    /// How long a client may keep dq waiting: for a request, or to take its reply.
    #[serde(default = "default_client_timeout", with = "humantime_serde")]
    pub client_timeout: Duration,
    /// The load balancers whose `X-Forwarded-For` header is trusted.
    #[serde(default)]
    pub trusted_proxies: Vec<IpNet>,
    #[serde(default)]
    pub store: Store,
    #[serde(default)]
    pub issuers: Vec<Issuer>,
    #[serde(default)]
    pub access: Access,
    #[serde(default)]
    pub sources: BTreeMap<SourceName, Source>,
    #[serde(default, rename = "limits")]
    written_limits: limits::Overrides,
    /// The limits for a caller who has no role. Each role has its own.
    #[serde(skip)]
    pub limits: Limits,
    /// The file's folder, which relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The file's path and text, for the line numbers in errors.
    #[serde(skip)]
    origin: (PathBuf, String),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub admins: Vec<Selector>,
    pub auditors: Vec<Selector>,
}

#[derive(Clone, Copy)]
pub struct NamedRole<'a> {
    pub source_name: &'a SourceName,
    pub source: &'a Source,
    pub name: &'a RoleName,
    pub role: &'a Role,
}

/// Shows the role's key in the file.
impl std::fmt::Display for NamedRole<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sources.{}.roles.{}", self.source_name, self.name)
    }
}

fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()
}

fn default_client_timeout() -> Duration {
    Duration::from_secs(30)
}

/// Reads a file that a person may have saved on Windows.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = std::fs::read(path).with_context(cannot_read)?;
    dq_api::text::decode(&bytes).with_context(cannot_read)
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        anyhow::ensure!(
            path.try_exists().unwrap_or(true),
            "there is no configuration at {}: `dq-proxy init` writes one, and --config names another",
            path.display()
        );
        Self::parse(&read_text(path)?, path)
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        let mut config: Self =
            toml::from_str(text).map_err(|error| problem::of_syntax(&error, text, path))?;
        config.folder = std::path::absolute(path)?;
        config.folder.pop();
        config.origin = (path.to_owned(), text.to_owned());
        config.resolve().map_err(|problem| config.locate(problem))?;
        config.load_notes()?;
        Ok(config)
    }

    fn load_notes(&mut self) -> anyhow::Result<()> {
        let (config_path, config_text) = &self.origin;
        for (name, source) in &mut self.sources {
            let Some(file) = &source.notes_file else { continue };
            let path = config_path.with_file_name("").join(file);
            let text = read_text(&path).map_err(|cause| {
                let problem =
                    Problem::at(&["sources", name.as_str(), "notes"], format!("{cause:#}"));
                problem.locate(config_text, config_path)
            })?;
            source.notes = Notes::parse(text, &path)?.into();
        }
        Ok(())
    }

    /// The error for `problem`, with the file and the line of its key.
    pub fn locate(&self, problem: Problem) -> anyhow::Error {
        let (path, text) = &self.origin;
        problem.locate(text, path)
    }

    pub fn issuer(&self, name: &IssuerName) -> Option<&Issuer> {
        self.issuers.iter().find(|issuer| issuer.name == *name)
    }

    pub fn role(&self, source: &SourceName, role: &RoleName) -> Option<(&Source, &Role)> {
        let source = self.sources.get(source)?;
        Some((source, source.roles.get(role)?))
    }

    /// Every role of every source.
    pub fn roles(&self) -> impl Iterator<Item = NamedRole<'_>> {
        self.sources.iter().flat_map(|(source_name, source)| {
            source.roles.iter().map(move |(name, role)| NamedRole {
                source_name,
                source,
                name,
                role,
            })
        })
    }

    fn resolve(&mut self) -> Checked {
        limits::check_timeout("client_timeout", self.client_timeout)?;
        for file in self.tls.iter_mut().flat_map(|tls| [&mut tls.cert_file, &mut tls.key_file]) {
            *file = self.folder.join(&file);
        }
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        ensure(
            self.public_url.as_ref().is_none_or(is_web),
            "public_url",
            "must begin with https:// or http://",
        )?;
        self.limits = self.written_limits.over(Limits::default()).within("limits")?;
        self.store.resolve(&self.folder).within("store")?;
        issuer::resolve_all(&mut self.issuers, &self.folder).within("issuers")?;
        for (name, source) in &mut self.sources {
            let resolved = source.resolve(&self.folder, self.limits);
            let checked =
                resolved.and_then(|()| self.store.refuse_as_source(&source.url, &self.folder));
            checked.within(name).within("sources")?;
        }
        for (name, source) in &self.sources {
            let revealers = source.reveal.as_ref().map_or(&[][..], |reveal| &reveal.who);
            let checked = self.check_selectors(revealers).within("who").within("reveal");
            checked.within(name).within("sources")?;
        }
        self.check_selectors(&self.access.admins).within("admins").within("access")?;
        self.check_selectors(&self.access.auditors).within("auditors").within("access")?;
        self.resolve_requests()
    }

    fn check_selectors(&self, entries: &[Selector]) -> Checked {
        match entries.iter().position(|entry| self.issuer(&entry.issuer).is_none()) {
            Some(at) => {
                let message = format!("there is no issuer named `{}`", entries[at].issuer);
                Err(Problem::new(message)).within(at)
            }
            None => Ok(()),
        }
    }
}
