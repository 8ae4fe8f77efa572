//! A role's connections: opened when needed, checked before use, and kept only if clean.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use dq_api::{Error, ErrorCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::Job;
use super::net::silent;

const MAX_WAIT: Duration = Duration::from_secs(5);
/// A firewall drops a connection without a word, so one that is silent this long is replaced.
pub const FIRST_ANSWER: Duration = Duration::from_secs(2);
/// A role can be made a superuser while its sessions are open.
const TRUSTED_STANDING: Duration = Duration::from_secs(5);
const MAX_IDLE: Duration = Duration::from_mins(5);
/// Reading this much of an unwanted result is cheaper than cancelling and logging in again.
const DRAIN_BYTES: usize = 1 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// The wait for a connection ends this long before the deadline, so that the caller learns the
/// real cause instead of being told to write a cheaper query.
const LAST_CALL: Duration = Duration::from_millis(50);
/// A caller who allows less than this has simply run out of time.
const FAIR_CHANCE: Duration = Duration::from_secs(1);

/// One session on a server.
pub trait Session: Send + 'static {
    /// Whether its last exchange is over, and has left nothing behind.
    fn is_clean(&self) -> bool;
    fn seems_alive(&mut self) -> bool;
    /// Makes it clean, unless the end of the exchange is more than about `max_bytes` away.
    fn drain(&mut self, max_bytes: usize) -> impl Future<Output = ()> + Send;
    /// Says goodbye, so that the server does not log a broken connection.
    fn close(self) -> impl Future<Output = ()> + Send;
}

/// One role's way to a server.
pub trait Connect: Send + Sync + 'static {
    type Session: Session;

    /// A session that callers may use. The caller is not told the address or the server's words.
    fn connect(&self) -> impl Future<Output = Result<Self::Session, Error>> + Send;

    /// Whether callers may still use it, or nothing if it is to be replaced.
    fn readmit(
        &self,
        session: &mut Self::Session,
        timeout: Duration,
    ) -> impl Future<Output = Option<Result<(), Error>>> + Send;

    /// Stops whatever it is running, and closes it. It is not kept, because a request to cancel
    /// can arrive late and hit the next caller's query.
    fn abandon(&self, session: Self::Session) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// When a job stops waiting for a connection.
pub fn last_call(job: &Job) -> Instant {
    if job.timeout < FAIR_CHANCE { job.deadline + FAIR_CHANCE } else { job.deadline - LAST_CALL }
}

pub struct Pool<C: Connect> {
    pub connector: C,
    places: Arc<Semaphore>,
    /// The most recently used is last, so that the others can age out.
    idle: Mutex<Vec<Pooled<C>>>,
    reaper: Once,
}

struct Pooled<C: Connect> {
    connection: Box<C::Session>,
    admitted: Instant,
    last_used: Instant,
}

/// A connection on loan. Dropping it stops whatever it is running.
pub struct Lease<C: Connect> {
    /// Empty only while it is dropped.
    held: Option<(Pooled<C>, OwnedSemaphorePermit)>,
    pool: Arc<Pool<C>>,
}

impl<C: Connect> Pool<C> {
    pub fn new(connector: C, size: usize) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(size));
        Arc::new(Self { connector, places, idle: Mutex::default(), reaper: Once::new() })
    }

    pub async fn lease(self: &Arc<Self>, give_up: Instant) -> Result<Lease<C>, Error> {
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
    pub fn forget_idle(&self) {
        self.idle().clear();
    }

    async fn reuse_or_connect(&self) -> Result<Pooled<C>, Error> {
        while let Some(mut pooled) = { self.idle().pop() } {
            if !pooled.connection.seems_alive() {
                continue;
            }
            if pooled.admitted.elapsed() < TRUSTED_STANDING {
                return Ok(pooled);
            }
            let probe = self.connector.readmit(&mut pooled.connection, FIRST_ANSWER);
            match timeout(FIRST_ANSWER, probe).await {
                Ok(Some(admitted)) => {
                    let admitted = admitted.inspect_err(|_| self.forget_idle());
                    return admitted.map(|()| Pooled::new(pooled.connection));
                }
                _ => self.forget_idle(),
            }
        }
        // Boxed, so that every query's future does not carry room for a TLS handshake.
        Box::pin(self.connector.connect()).await.map(|it| Pooled::new(it.into()))
    }

    fn keep(&self, pooled: Pooled<C>) {
        self.idle().push(Pooled { last_used: Instant::now(), ..pooled });
    }

    async fn recover(&self, mut pooled: Pooled<C>) {
        let _ = timeout(DRAIN_TIMEOUT, pooled.connection.drain(DRAIN_BYTES)).await;
        if pooled.connection.is_clean() {
            return self.keep(pooled);
        }
        let abandon = self.connector.abandon(*pooled.connection);
        if !matches!(timeout(CANCEL_TIMEOUT, abandon).await, Ok(Ok(()))) {
            tracing::warn!("cannot reach a source to cancel a query; its own timeout will end it");
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Pooled<C>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn reap<C: Connect>(pool: Weak<Pool<C>>) {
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

impl<C: Connect> Pooled<C> {
    fn new(connection: Box<C::Session>) -> Self {
        Self { connection, admitted: Instant::now(), last_used: Instant::now() }
    }
}

impl<C: Connect> Drop for Lease<C> {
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

impl<C: Connect> Deref for Lease<C> {
    type Target = C::Session;

    fn deref(&self) -> &C::Session {
        self.held
            .as_ref()
            .map_or_else(|| unreachable!("in use after its drop"), |held| &held.0.connection)
    }
}

impl<C: Connect> DerefMut for Lease<C> {
    fn deref_mut(&mut self) -> &mut C::Session {
        self.held
            .as_mut()
            .map_or_else(|| unreachable!("in use after its drop"), |held| &mut held.0.connection)
    }
}
