//! Caches one issuer's keys, and fetches them again when they are rotated.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use dq_api::{Error, ErrorCode, IssuerName};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::claims::Claims;
use super::fetch::KeySource;
use super::key_set::KeySet;
use super::token::Token;
use crate::config::Issuer;

const REFRESH_INTERVAL: Duration = Duration::from_mins(5);
/// The refresh interval for keys in a file, and after a failed fetch.
const SHORT_INTERVAL: Duration = Duration::from_secs(15);
/// Cached keys are not used beyond this age, even while the provider is down, because it may have
/// withdrawn one.
const MAX_KEY_AGE: Duration = Duration::from_hours(1);
/// The rate limit on fetches for an unknown key. Anyone can send such a token, and must not be able
/// to make dq flood the provider.
const ON_DEMAND_FETCHES: Quota =
    Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

const STALE_FILE_HINT: &str = "a person must sign in again; if the provider has rotated its keys, \
    the operator must update `jwks_file`, or remove it so that dq fetches them";

pub struct KeyCache {
    issuer: IssuerName,
    source: KeySource,
    state: watch::Sender<State>,
    fetching: Mutex<()>,
    on_demand_fetches: DefaultDirectRateLimiter,
}

#[derive(Clone, Default)]
struct State {
    last_good: Option<(Instant, Arc<KeySet>)>,
    /// Why the latest fetch failed, if it did.
    failure: Option<Arc<str>>,
}

impl State {
    fn with(keys: KeySet) -> Self {
        Self { last_good: Some((Instant::now(), Arc::new(keys))), failure: None }
    }

    fn keys(&self) -> Option<&KeySet> {
        let (fetched, keys) = self.last_good.as_ref()?;
        (fetched.elapsed() < MAX_KEY_AGE).then_some(keys)
    }

    fn has_key_for(&self, token: &Token<'_>) -> bool {
        self.keys().is_some_and(|keys| !token.may_need_newer(keys))
    }
}

impl KeyCache {
    pub fn new(issuer: &Issuer) -> anyhow::Result<Self> {
        let source = KeySource::of(issuer)?;
        let state = source.read_file().transpose()?.map(State::with).unwrap_or_default();
        Ok(Self {
            issuer: issuer.name.clone(),
            source,
            state: watch::Sender::new(state),
            fetching: Mutex::new(()),
            on_demand_fetches: RateLimiter::direct(ON_DEMAND_FETCHES),
        })
    }

    /// Takes over the keys of `other`, with their age.
    pub fn copy_from(&self, other: &Self) {
        self.state.send_replace(other.state.borrow().clone());
    }

    pub async fn verify(self: &Arc<Self>, token: Token<'_>) -> Result<Claims, Error> {
        let mut seen = self.state.subscribe();
        let mut state = seen.borrow_and_update().clone();
        if !state.has_key_for(&token) {
            // The fetch runs in its own task, so that it completes even if this caller disconnects.
            let _ = tokio::spawn(Arc::clone(self).refresh_unless_newer_than(seen)).await;
            state = self.state.borrow().clone();
        }
        let copied = matches!(self.source, KeySource::File(_));
        match state.keys() {
            Some(keys) if copied && state.failure.is_none() && token.may_need_newer(keys) => {
                token.verify(keys).map_err(|error| error.with_hint(STALE_FILE_HINT))
            }
            Some(keys) if state.failure.is_none() || state.has_key_for(&token) => {
                token.verify(keys)
            }
            _ => {
                let cause = state.failure.as_deref().unwrap_or("they have not been fetched yet");
                Err(ErrorCode::Unavailable
                    .because(format!(
                        "dq cannot get the keys of the issuer `{}`: {cause}",
                        self.issuer
                    ))
                    .with_hint("try again later; the operator can run `dq-proxy check`"))
            }
        }
    }

    pub async fn keep_fresh(&self) {
        let remote = matches!(self.source, KeySource::Discovery { .. } | KeySource::Url { .. });
        loop {
            let fetched = {
                let _lock = self.fetching.lock().await;
                self.refresh().await
            };
            tokio::time::sleep(if fetched && remote { REFRESH_INTERVAL } else { SHORT_INTERVAL })
                .await;
        }
    }

    async fn refresh_unless_newer_than(self: Arc<Self>, seen: watch::Receiver<State>) {
        let _lock = self.fetching.lock().await;
        if !seen.has_changed().unwrap_or(false) && self.on_demand_fetches.check().is_ok() {
            self.refresh().await;
        }
    }

    async fn refresh(&self) -> bool {
        match self.source.fetch().await {
            Ok(keys) => {
                self.state.send_replace(State::with(keys));
                true
            }
            Err(error) => {
                let cause = format!("{error:#}");
                tracing::warn!(issuer = %self.issuer, cause, "cannot get the issuer's keys");
                self.state.send_modify(|state| state.failure = Some(cause.into()));
                false
            }
        }
    }
}
