//! A login on disk, which any number of processes share.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dq_api::{Error, ErrorCode};
use dq_common::oidc::{Bearer, ProviderClient, RefreshError, Registration};
use oauth2::RefreshToken;
use serde::{Deserialize, Serialize};

use super::Purpose;
use crate::client::Address;
use crate::control::files;
use crate::output::cannot_write;

/// How long to wait for the lock. It is longer than another process's refresh can take.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
pub struct SavedTokens {
    /// The provider's endpoints as they were at the sign-in, so that no later reply can redirect
    /// the refresh token.
    pub registration: Registration,
    pub bearer: Bearer,
    pub refresh_token: Option<RefreshToken>,
}

/// The file of the login for one proxy and one purpose. The file may not exist.
pub struct SavedLogin {
    proxy: Address,
    purpose: Purpose,
    path: PathBuf,
}

impl SavedLogin {
    pub fn at(proxy: &Address, purpose: Purpose) -> Result<Self, Error> {
        let name = format!("{}.{}.json", files::name_for(proxy), purpose.name());
        let path = files::state_folder()?.join("logins").join(name);
        Ok(Self { proxy: proxy.clone(), purpose, path })
    }

    /// Returns a valid token, refreshing it if needed. It is not cancel-safe: see
    /// [`Registration::refresh`].
    pub async fn bearer(&self) -> Result<Bearer, Error> {
        let seen = self.read()?.bearer;
        if seen.is_due() { self.refresh_if(Bearer::is_due).await } else { Ok(seen) }
    }

    /// Takes the lock, and refreshes the token if it is still `stale`, since another process may
    /// have refreshed it first. A provider that receives the same refresh token twice ends the
    /// whole login.
    pub async fn refresh_if(&self, stale: impl Fn(&Bearer) -> bool) -> Result<Bearer, Error> {
        let _lock = self.lock().await?;
        let mut tokens = self.read()?;
        if !stale(&tokens.bearer) {
            return Ok(tokens.bearer);
        }
        let outcome = self.refresh(&mut tokens).await;
        if outcome.is_err() {
            tokens.bearer.postpone_renewal();
        }
        self.write(&tokens)?;
        match outcome {
            Err(error) if tokens.bearer.is_expired() => Err(error),
            _ => Ok(tokens.bearer),
        }
    }

    async fn refresh(&self, tokens: &mut SavedTokens) -> Result<(), Error> {
        let expired = format!("the login to {} has run out", self.proxy);
        let expired_because = |Error { message, hint, .. }| {
            let remedy = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            self.sign_in_error(format!("{expired}: {message}{remedy}"))
        };
        let Some(refresh_token) = &tokens.refresh_token else {
            return Err(self.sign_in_error(expired));
        };
        let http = ProviderClient::to(&tokens.registration.provider.issuer)?;
        match tokens.registration.refresh(&http, refresh_token).await {
            Ok(grant) => {
                tokens.refresh_token = grant.refresh_token.or(tokens.refresh_token.take());
                tokens.bearer = grant.bearer.map_err(expired_because)?;
                Ok(())
            }
            Err(RefreshError::Ended(error)) => {
                tokens.refresh_token = None;
                Err(expired_because(error))
            }
            Err(RefreshError::Failed(error)) if error.code == ErrorCode::Unavailable => {
                let message = format!("cannot refresh the login: {}", error.message);
                Err(ErrorCode::Unavailable.because(message).with_hint("try again later"))
            }
            Err(RefreshError::Failed(error)) => Err(expired_because(error)),
        }
    }

    pub async fn replace(&self, tokens: &SavedTokens) -> Result<(), Error> {
        let _lock = self.lock().await?;
        self.write(tokens)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Deletes the login. Returns its tokens, unless the file was damaged.
    pub async fn remove(&self) -> Result<Option<SavedTokens>, Error> {
        let _lock = self.lock().await?;
        let tokens = self.read().ok();
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.unwritable(&error)),
            _ => Ok(tokens),
        }
    }

    fn read(&self) -> Result<SavedTokens, Error> {
        let Self { proxy, purpose, path } = self;
        let missing =
            || self.sign_in_error(format!("there is no {} login to {proxy}", purpose.name()));
        // The parser's own message could quote a token.
        serde_json::from_slice(&files::read(path)?.ok_or_else(missing)?)
            .map_err(|_| self.sign_in_error(format!("the saved login to {proxy} is damaged")))
    }

    fn write(&self, tokens: &SavedTokens) -> Result<(), Error> {
        let json = serde_json::to_vec(tokens).map_err(|error| self.unwritable(&error.into()))?;
        files::save(&self.path, &json)
    }

    /// Locks the login. The lock is on a separate file, because saving replaces the login's file.
    async fn lock(&self) -> Result<File, Error> {
        let open = || {
            files::create_folder(self.path.parent().ok_or(ErrorKind::InvalidInput)?)?;
            let path = self.path.with_extension("lock");
            File::options().append(true).create(true).mode(0o600).open(path)
        };
        let file = open().map_err(|error| self.unwritable(&error))?;
        let start = Instant::now();
        while start.elapsed() < LOCK_TIMEOUT {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                Err(TryLockError::Error(error)) => return Err(self.unwritable(&error)),
            }
        }
        Err(ErrorCode::Busy
            .because("another dqctl keeps the saved login locked")
            .with_hint("resume or end the dqctl that is suspended"))
    }

    fn sign_in_error(&self, message: String) -> Error {
        ErrorCode::Unauthenticated.because(message).with_hint(self.purpose.sign_in_hint())
    }

    fn unwritable(&self, error: &io::Error) -> Error {
        cannot_write(&self.path.display().to_string(), error)
    }
}
