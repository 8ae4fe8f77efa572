//! A role's connections: opened when needed, checked before use, and kept only if clean.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use dq_api::{Error, ErrorCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::Connection;
use super::connector::{Connector, Standing};
use super::failure::{Failure, silent};
use super::request::Request;

const MAX_WAIT: Duration = Duration::from_secs(5);
/// A firewall drops a connection without a word, so one that is silent this long is replaced.
const FIRST_ANSWER: Duration = Duration::from_secs(2);
/// A role can be made a superuser while its sessions are open.
const TRUSTED_STANDING: Duration = Duration::from_secs(5);
const MAX_IDLE: Duration = Duration::from_mins(5);
/// Reading this much of an unwanted result is cheaper than cancelling and logging in again.
const DRAIN_BYTES: usize = 1 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Pool {
    pub connector: Connector,
    places: Arc<Semaphore>,
    /// The most recently used is last, so that the others can age out.
    idle: Mutex<Vec<Pooled>>,
    reaper: Once,
}

struct Pooled {
    connection: Box<Connection>,
    admitted: Instant,
    last_used: Instant,
}

/// A connection on loan. Dropping it stops whatever it is running.
pub struct Lease {
    /// Empty only while it is dropped.
    held: Option<(Pooled, OwnedSemaphorePermit)>,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(connector: Connector, size: usize) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(size));
        Arc::new(Self { connector, places, idle: Mutex::default(), reaper: Once::new() })
    }

    /// A connection on which the server has taken up `request`. If the first one proves dead, one
    /// more is tried: a read that runs twice does no harm.
    pub async fn send(
        self: &Arc<Self>,
        request: Request<'_>,
        give_up: Instant,
    ) -> Result<Lease, Failure> {
        let mut outcome = Err(silent().into());
        for patience in [FIRST_ANSWER, self.connector.address.connect_timeout] {
            let mut lease = self.lease(give_up).await?;
            match timeout_at(give_up.min(Instant::now() + patience), lease.send(request)).await {
                Ok(Ok(())) => return Ok(lease),
                Ok(Err(failure)) => outcome = Err(failure),
                Err(_) => tracing::warn!("a connection to a source has gone silent"),
            }
            self.forget_idle();
            if Instant::now() >= give_up {
                break;
            }
        }
        outcome
    }

    async fn lease(self: &Arc<Self>, give_up: Instant) -> Result<Lease, Error> {
        let wait =
            timeout_at(give_up.min(Instant::now() + MAX_WAIT), self.places.clone().acquire_owned());
        let Ok(Ok(place)) = wait.await else {
            let error = ErrorCode::Busy.because("every connection of this role is in use");
            return Err(Error { retry_after: Some(1), ..error.with_hint("try again shortly") });
        };
        let pooled = timeout_at(give_up, self.reuse_or_connect()).await.map_err(|_| silent())??;
        self.reaper.call_once(|| drop(tokio::spawn(reap(Arc::downgrade(self)))));
        Ok(Lease { held: Some((pooled, place)), pool: self.clone() })
    }

    /// What broke one connection has most likely broken the rest.
    fn forget_idle(&self) {
        self.idle().clear();
    }

    async fn reuse_or_connect(&self) -> Result<Pooled, Error> {
        while let Some(mut pooled) = { self.idle().pop() } {
            if !pooled.connection.seems_alive() {
                continue;
            }
            if pooled.admitted.elapsed() < TRUSTED_STANDING {
                return Ok(pooled);
            }
            match timeout(FIRST_ANSWER, Standing::of(&mut pooled.connection, FIRST_ANSWER)).await {
                Ok(Ok(standing)) if self.connector.suits(&standing) => {
                    let admitted =
                        self.connector.admit(&standing).inspect_err(|_| self.forget_idle());
                    return admitted.map(|()| Pooled::new(pooled.connection));
                }
                _ => self.forget_idle(),
            }
        }
        // Boxed, so that every query's future does not carry room for a TLS handshake.
        Box::pin(self.connector.connect()).await.map(|it| Pooled::new(it.into()))
    }

    fn keep(&self, pooled: Pooled) {
        self.idle().push(Pooled { last_used: Instant::now(), ..pooled });
    }

    async fn recover(&self, mut pooled: Pooled) {
        let _ = timeout(DRAIN_TIMEOUT, pooled.connection.drain(DRAIN_BYTES)).await;
        if pooled.connection.is_clean() {
            self.keep(pooled);
        } else if !matches!(timeout(CANCEL_TIMEOUT, pooled.connection.abandon()).await, Ok(Ok(())))
        {
            tracing::warn!("cannot reach a source to cancel a query; its own timeout will end it");
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Pooled>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn reap(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(MAX_IDLE / 5).await;
        let Some(pool) = pool.upgrade() else { return };
        let old: Vec<_> =
            pool.idle().extract_if(.., |it| it.last_used.elapsed() > MAX_IDLE).collect();
        for pooled in old {
            pooled.connection.close().await;
        }
    }
}

impl Pooled {
    fn new(connection: Box<Connection>) -> Self {
        Self { connection, admitted: Instant::now(), last_used: Instant::now() }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((pooled, place)) = self.held.take() else { return };
        if pooled.connection.is_clean() {
            self.pool.keep(pooled);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let pool = self.pool.clone();
            runtime.spawn(async move {
                pool.recover(pooled).await;
                drop(place);
            });
        }
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.held
            .as_ref()
            .map_or_else(|| unreachable!("in use after its drop"), |held| &held.0.connection)
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        self.held
            .as_mut()
            .map_or_else(|| unreachable!("in use after its drop"), |held| &mut held.0.connection)
    }
}
