//! Keeps one issuer's keys, and follows their rotation.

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
/// For a file, and after a failed fetch.
const SHORT_INTERVAL: Duration = Duration::from_secs(15);
/// Past this the provider may have withdrawn a key, so an outage stops being bridged.
const OLDEST_KEYS: Duration = Duration::from_hours(1);
/// Anyone can send a token with an unknown key, and must not make dq flood the provider.
const ASKED_FETCHES: Quota =
    Quota::per_minute(NonZeroU32::new(12).unwrap()).allow_burst(NonZeroU32::new(3).unwrap());

pub struct KeyCache {
    issuer: IssuerName,
    source: KeySource,
    state: watch::Sender<State>,
    fetching: Mutex<()>,
    asked_fetches: DefaultDirectRateLimiter,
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
        (fetched.elapsed() < OLDEST_KEYS).then_some(keys)
    }

    fn can_judge(&self, token: &Token<'_>) -> bool {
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
            asked_fetches: RateLimiter::direct(ASKED_FETCHES),
        })
    }

    /// Takes over the keys of `other`, with their age.
    pub fn copy_from(&self, other: &Self) {
        self.state.send_replace(other.state.borrow().clone());
    }

    pub async fn verify(self: &Arc<Self>, token: Token<'_>) -> Result<Claims, Error> {
        let mut seen = self.state.subscribe();
        let mut state = seen.borrow_and_update().clone();
        if !state.can_judge(&token) {
            // In a task of its own, so that a caller who hangs up wastes no fetch.
            let _ = tokio::spawn(Arc::clone(self).refresh_unless_newer_than(seen)).await;
            state = self.state.borrow().clone();
        }
        match state.keys() {
            Some(keys) if state.failure.is_none() || state.can_judge(&token) => token.verify(keys),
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
                let _turn = self.fetching.lock().await;
                self.refresh().await
            };
            tokio::time::sleep(if fetched && remote { REFRESH_INTERVAL } else { SHORT_INTERVAL })
                .await;
        }
    }

    async fn refresh_unless_newer_than(self: Arc<Self>, seen: watch::Receiver<State>) {
        let _turn = self.fetching.lock().await;
        if !seen.has_changed().unwrap_or(false) && self.asked_fetches.check().is_ok() {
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
