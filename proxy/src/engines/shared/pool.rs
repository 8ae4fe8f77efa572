//! A role's connections: opened when needed, checked before use, and kept only if clean.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use dq_api::{Error, ErrorCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::core_gate::CoreGate;
use super::error::{SessionError, no_answer};
use crate::query::Deadline;

const MAX_WAIT: Duration = Duration::from_secs(5);
/// A firewall can drop a connection without telling either end, so a pooled connection that does not
/// answer within this time is replaced.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A session's rights are checked again after this time, because a role can be made a superuser
/// while its sessions are open.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);
const MAX_IDLE: Duration = Duration::from_mins(5);
/// Reading this much of an unwanted result is cheaper than cancelling and logging in again.
const DRAIN_BYTES: usize = 1 << 20;
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// A cancelled statement keeps its place in the pool for at most this long. Without a limit, a
/// connection that has gone silent would take a place for good.
const END_TIMEOUT: Duration = Duration::from_mins(10);
/// The wait for a connection ends this long before the deadline, so that the caller learns the
/// real cause instead of being told to write a cheaper query.
const DEADLINE_MARGIN: Duration = Duration::from_millis(50);
/// With a timeout below this, a query that cannot get a connection has simply timed out.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

/// One session on a server.
pub trait Session: Send + 'static {
    type ServerError: Display + Send;

    /// Whether the last exchange is over, and has left no state in the session.
    fn is_clean(&self) -> bool;
    fn seems_alive(&mut self) -> bool;
    /// Makes the session clean, unless more than about `max_bytes` of the exchange are left.
    fn drain(&mut self, max_bytes: usize) -> impl Future<Output = ()> + Send;
    /// Returns once the server has stopped work on a statement that was cancelled. Some calls cannot
    /// be interrupted, and the session counts against the pool's size until this returns.
    fn wait_until_stopped(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }
    /// Ends the session properly, so that the server does not log a broken connection.
    fn close(self) -> impl Future<Output = ()> + Send;
}

/// The first exchange on a borrowed session, which starts a read-only transaction.
#[async_trait]
pub trait Begin<S: Session>: Sync {
    /// Returns once the session is known to work.
    async fn begin(&self, session: &mut S) -> Result<(), SessionError<S::ServerError>>;
}

/// Opens and checks the sessions of one role.
pub trait Connect: Send + Sync + 'static {
    type Session: Session;

    fn connect_timeout(&self) -> Duration;

    /// Whether each session is a process that runs on dq's own cores.
    fn shares_cores(&self) -> bool {
        false
    }

    /// Opens a session that callers may use. The error does not give the address or the server's words.
    fn connect(&self) -> impl Future<Output = Result<Self::Session, Error>> + Send;

    /// Checks that callers may still use the session. `None` means that it must be replaced.
    fn recheck(
        &self,
        session: &mut Self::Session,
        timeout: Duration,
    ) -> impl Future<Output = Option<Result<(), Error>>> + Send;

    /// Asks the server to stop whatever the session is running. The pool then discards the session,
    /// because a request to cancel can arrive late and hit the next caller's query.
    fn abandon(
        &self,
        session: &mut Self::Session,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// The time at which a query stops waiting for a connection.
pub fn give_up_time(Deadline { timeout, at }: Deadline) -> Instant {
    if timeout < SHORT_TIMEOUT { at + SHORT_TIMEOUT } else { at - DEADLINE_MARGIN }
}

pub struct Pool<C: Connect> {
    pub connector: C,
    slots: Arc<Semaphore>,
    gate: Option<CoreGate>,
    /// The most recently used connection is last, so that the others can age out.
    idle: Mutex<Vec<Pooled<C>>>,
    reaper: Once,
}

struct Pooled<C: Connect> {
    connection: Box<C::Session>,
    checked: Instant,
    last_used: Instant,
}

/// A connection that is borrowed from the pool. Dropping it stops whatever it is running.
pub struct Lease<C: Connect> {
    /// `None` only during the drop.
    held: Option<(Pooled<C>, OwnedSemaphorePermit)>,
    pool: Arc<Pool<C>>,
    _gate_permit: Option<OwnedSemaphorePermit>,
}

impl<C: Connect> Pool<C> {
    pub fn new(connector: C, size: usize) -> Arc<Self> {
        let slots = Arc::new(Semaphore::new(size));
        let gate = connector.shares_cores().then(CoreGate::new);
        Arc::new(Self { connector, slots, gate, idle: Mutex::default(), reaper: Once::new() })
    }

    /// A working connection to which `request` was sent. If `request` finds the first connection
    /// dead, one more is tried. That is safe, because a read that runs twice does no harm.
    pub async fn begin(
        self: &Arc<Self>,
        request: &dyn Begin<C::Session>,
        deadline: Deadline,
    ) -> Result<Lease<C>, SessionError<<C::Session as Session>::ServerError>> {
        let (give_up, mut last_error) = (give_up_time(deadline), no_answer().into());
        for limit in [PROBE_TIMEOUT, self.connector.connect_timeout()] {
            let mut lease = self.lease(give_up).await?;
            match timeout_at(give_up.min(Instant::now() + limit), request.begin(&mut lease)).await {
                Ok(Ok(())) => return Ok(lease),
                Ok(Err(cause)) => last_error = cause,
                Err(_) => tracing::warn!("a connection to a source has stopped answering"),
            }
            self.forget_idle();
            if Instant::now() >= give_up {
                break;
            }
        }
        Err(last_error)
    }

    /// Fails at a short deadline if the pool is full until then. [`give_up_time`] extends such a
    /// deadline, which is meant for a guard's read and not for waiting behind other queries.
    pub async fn ensure_room(&self, deadline: Deadline) -> Result<(), Error> {
        if deadline.timeout >= SHORT_TIMEOUT {
            return Ok(());
        }
        timeout_at(deadline.at, self.slots.acquire()).await.map(drop).map_err(|_| all_in_use())
    }

    async fn lease(self: &Arc<Self>, give_up: Instant) -> Result<Lease<C>, Error> {
        let slot = wait_for_slot(&self.slots, give_up).await?;
        let _gate_permit = match &self.gate {
            Some(gate) => gate.pass().await,
            None => None,
        };
        let pooled =
            timeout_at(give_up, self.reuse_or_connect()).await.map_err(|_| no_answer())??;
        self.reaper.call_once(|| drop(tokio::spawn(reap(Arc::downgrade(self)))));
        Ok(Lease { held: Some((pooled, slot)), pool: self.clone(), _gate_permit })
    }

    /// Drops the idle connections, because what broke one has most likely broken the rest.
    pub fn forget_idle(&self) {
        self.idle().clear();
    }

    async fn reuse_or_connect(&self) -> Result<Pooled<C>, Error> {
        while let Some(mut pooled) = { self.idle().pop() } {
            if !pooled.connection.seems_alive() {
                continue;
            }
            if pooled.checked.elapsed() < RECHECK_INTERVAL {
                return Ok(pooled);
            }
            let probe = self.connector.recheck(&mut pooled.connection, PROBE_TIMEOUT);
            match timeout(PROBE_TIMEOUT, probe).await {
                Ok(Some(outcome)) => {
                    let outcome = outcome.inspect_err(|_| self.forget_idle());
                    return outcome.map(|()| Pooled::new(pooled.connection));
                }
                _ => self.forget_idle(),
            }
        }
        // The future is boxed, so that every query does not carry the state of a TLS handshake.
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
        let abandon = self.connector.abandon(&mut pooled.connection);
        if !matches!(timeout(CANCEL_TIMEOUT, abandon).await, Ok(Ok(()))) {
            tracing::warn!("cannot reach a source to cancel a query; its own timeout will end it");
        } else if timeout(END_TIMEOUT, pooled.connection.wait_until_stopped()).await.is_err() {
            tracing::warn!(
                "a cancelled query has not ended, and no longer counts against the pool"
            );
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Pooled<C>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One of a role's `pool_size` places.
pub async fn wait_for_slot(
    slots: &Arc<Semaphore>,
    give_up: Instant,
) -> Result<OwnedSemaphorePermit, Error> {
    let wait =
        timeout_at(give_up.min(Instant::now() + MAX_WAIT), Arc::clone(slots).acquire_owned());
    wait.await.ok().and_then(Result::ok).ok_or_else(all_in_use)
}

fn all_in_use() -> Error {
    let error = ErrorCode::Busy.because("every connection of this role is in use");
    Error { retry_after: Some(1), ..error.with_hint("try again shortly") }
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
        Self { connection, checked: Instant::now(), last_used: Instant::now() }
    }
}

impl<C: Connect> Drop for Lease<C> {
    fn drop(&mut self) {
        let Some((pooled, slot)) = self.held.take() else { return };
        if pooled.connection.is_clean() {
            self.pool.keep(pooled);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let pool = self.pool.clone();
            runtime.spawn(async move {
                pool.recover(pooled).await;
                drop(slot);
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
