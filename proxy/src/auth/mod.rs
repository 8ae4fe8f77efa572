//! Turns a token into a [`Caller`].

mod caller;
mod claims;
mod fetch;
mod key_cache;
mod key_set;
pub mod local;
mod purpose;
mod token;

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Context;
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use serde_json::Value;

pub use self::caller::Caller;
pub use self::claims::first_unmet;
use self::claims::quoted;
use self::fetch::fetch_the_same_keys;
use self::key_cache::KeyCache;
pub use self::purpose::Purpose;
use self::token::Token;
use crate::config::{Config, Issuer};

pub struct Authenticator {
    config: Arc<Config>,
    /// One for each of the configuration's issuers, in order.
    keys: Vec<Arc<KeyCache>>,
}

fn refuse(why: impl Into<String>) -> Error {
    ErrorCode::Unauthenticated.because(why)
}

/// Reads or fetches an issuer's keys once, to check that this works.
pub async fn try_keys(issuer: &Issuer) -> anyhow::Result<()> {
    fetch::KeySource::of(issuer)?.fetch().await.map(drop)
}

impl Authenticator {
    /// Reads the keys that are in files. It fetches none.
    pub fn new(config: Arc<Config>) -> anyhow::Result<Self> {
        let cache = |issuer: &Issuer| {
            KeyCache::new(issuer).map(Arc::new).with_context(|| format!("issuer `{}`", issuer.name))
        };
        let keys = config.issuers.iter().map(cache).collect::<anyhow::Result<_>>()?;
        Ok(Self { config, keys })
    }

    /// The authenticator for a changed configuration. It reads the keys in files again. Fetched keys
    /// are kept where an issuer's keys still come from the same place, so that a reload while the
    /// provider is down fails no request.
    pub fn reconfigured(&self, config: Arc<Config>) -> anyhow::Result<Self> {
        let next = Self::new(config)?;
        for (issuer, keys) in next.issuers() {
            if let Some((_, previous)) =
                self.issuers().find(|(old, _)| fetch_the_same_keys(old, issuer))
            {
                keys.copy_from(previous);
            }
        }
        Ok(next)
    }

    /// Fetches every issuer's keys now and at intervals, until the future is dropped.
    pub async fn keep_keys_fresh(&self) {
        futures_util::future::join_all(self.keys.iter().map(|keys| keys.keep_fresh())).await;
    }

    pub async fn check(&self, token: &str, client_ip: Option<IpAddr>) -> Result<Caller, Error> {
        let token = Token::parse(token)?;
        let (issuer, keys) = self.issuer_named(token.unverified_issuer())?;
        let claims = keys.verify(token).await?;
        Caller::new(issuer, claims, client_ip, Timestamp::now())
    }

    fn issuers(&self) -> impl Iterator<Item = (&Issuer, &Arc<KeyCache>)> {
        self.config.issuers.iter().zip(&self.keys)
    }

    fn issuer_named(&self, iss: Option<&Value>) -> Result<(&Issuer, &Arc<KeyCache>), Error> {
        let iss =
            iss.and_then(Value::as_str).ok_or_else(|| refuse("the token has no issuer (`iss`)"))?;
        let mut issuers = self.issuers();
        if let Some(found) = issuers.find(|(issuer, _)| issuer.iss_values().any(|it| it == iss)) {
            return Ok(found);
        }
        let mut known = self.config.issuers.iter().flat_map(Issuer::iss_values);
        let hint = match known.find(|it| it.trim_end_matches('/') == iss.trim_end_matches('/')) {
            Some(near) => format!(
                "dq knows {near:?}, which differs by a trailing slash: the operator must copy `issuer` exactly"
            ),
            None => "sign in with a provider that dq knows, or ask the operator to add this one to `issuers` or `aliases`".into(),
        };
        Err(refuse(format!("the token's issuer {} is not one that dq trusts", quoted(iss)))
            .with_hint(hint))
    }
}
