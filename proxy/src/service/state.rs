//! The [`Service`]: what it holds, and how it starts and stops.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use dq_api::audit::{ConfigSummary, Fact, IssuerSummary, RequestRules};
use dq_api::{Error, ErrorCode};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::caller_limits::CallerLimits;
use super::policies::Policies;
use super::queries::QueryMemory;
use super::readiness::Readiness;
use crate::audit::{self, Audit, LogReaders};
use crate::auth::{Authenticator, Caller};
use crate::config::Config;
use crate::engines::Engines;
use crate::telemetry::stage_span;

const CLEANUP_INTERVAL: Duration = Duration::from_mins(1);

/// An immutable snapshot of the configuration, its issuers and its engines. A request uses one
/// snapshot from start to end. A reload builds a new one, and the old one is dropped, with the pools
/// that only it held, when its last request ends.
pub struct Service {
    pub(super) config: Arc<Config>,
    pub(super) authenticator: Authenticator,
    pub(super) policies: Policies,
    pub(super) engines: Engines,
    pub(super) readiness: Readiness,
    /// Cancelled when this snapshot stops getting new requests, at a reload or at shutdown.
    pub(super) retired: CancellationToken,

    // All snapshots share the remaining fields.
    pub(super) caller_limits: Arc<CallerLimits>,
    pub(super) audit: Audit,
    pub(super) log_readers: Arc<LogReaders>,
    pub(super) memory: Arc<QueryMemory>,
    pub(super) running_reveals: Arc<Semaphore>,
    /// Queries run in tasks of their own, so that each logs its outcome even if its caller has
    /// disconnected.
    pub(super) queries: TaskTracker,
    pub(super) stop_queries: CancellationToken,
}

impl Service {
    /// Fails if a secret, the store or its key is missing. A source or an issuer may be down.
    pub async fn open(config: Config) -> anyhow::Result<Self> {
        let config = Arc::new(config);
        let authenticator = Authenticator::new(Arc::clone(&config))?;
        let engines = Engines::open(&config).await?;
        let (store, key) = audit::open_chain(&config.store).await?;
        store.migrate().await.with_context(|| format!("the store {store}"))?;
        let policies = Policies::load(store.clone(), Arc::clone(&config)).await?;
        let audit = Audit::start(store.clone(), key)?;
        Ok(Self {
            config,
            authenticator,
            policies,
            engines,
            readiness: Readiness::default(),
            retired: CancellationToken::new(),
            caller_limits: Arc::default(),
            log_readers: Arc::new(LogReaders::new(store, audit.clone())),
            audit,
            memory: Arc::new(QueryMemory::new()),
            running_reveals: Arc::new(Semaphore::new(super::reveal::MAX_RUNNING)),
            queries: TaskTracker::new(),
            stop_queries: CancellationToken::new(),
        })
    }

    /// Logs the proxy's start. This service may be given requests only if that has succeeded.
    pub async fn start(self: &Arc<Self>) -> anyhow::Result<()> {
        self.activate(Fact::ProxyStarted).await
    }

    /// Logs this snapshot's configuration as `event`, and then starts its background work.
    pub(super) async fn activate(
        self: &Arc<Self>,
        event: fn(ConfigSummary) -> Fact,
    ) -> anyhow::Result<()> {
        let logged = self.audit.record(event(summary(&self.config))).await;
        logged.ok().context("cannot write to the audit log")?;
        let work = Arc::clone(self).work_in_background();
        tokio::spawn(self.retired.clone().run_until_cancelled_owned(work));
        Ok(())
    }

    async fn work_in_background(self: Arc<Self>) {
        let cleanup = async {
            loop {
                self.caller_limits.forget_idle_callers();
                tokio::time::sleep(CLEANUP_INTERVAL).await;
            }
        };
        tokio::join!(self.authenticator.keep_keys_fresh(), cleanup);
    }

    /// Stops this snapshot's background work, and ends the streams that follow the log. Running
    /// queries continue.
    pub fn retire(&self) {
        self.retired.cancel();
    }

    /// Cancels the queries that still run, on any snapshot, and logs every outcome.
    pub async fn close(&self) -> anyhow::Result<()> {
        self.stop_queries.cancel();
        self.queries.close();
        self.queries.wait().await;
        let is_logged = self.audit.close().await;
        self.policies.close().await;
        anyhow::ensure!(is_logged, "the last outcomes could not be logged");
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Checks a token, and logs a rejection. `token` is an error if the request held no readable one.
    pub async fn authenticate(
        &self,
        token: Result<&str, Error>,
        client_ip: Option<IpAddr>,
    ) -> Result<Caller, Error> {
        let check = async { self.authenticator.check(token?, client_ip).await };
        let checked = check.instrument(stage_span("auth")).await;
        if let Err(error) = &checked {
            self.audit.reject_token(client_ip, error).await;
        }
        checked
    }

    /// Logs that `caller` was refused `action`, and gives the error back.
    pub async fn log_refusal(&self, caller: &Caller, action: &str, error: Error) -> Error {
        self.audit.refuse_access(caller, action, error.code).await;
        error
    }

    /// Logs `result` if it is a refusal. A failure of the store is none.
    pub(super) async fn log_if_refused<T>(
        &self,
        caller: &Caller,
        action: &str,
        result: Result<T, Error>,
    ) -> Result<T, Error> {
        match result {
            Err(error) if error.code != ErrorCode::Unavailable => {
                Err(self.log_refusal(caller, action, error).await)
            }
            other => other,
        }
    }
}

fn summary(config: &Config) -> ConfigSummary {
    let issuers = config.issuers.iter().map(|issuer| IssuerSummary {
        name: issuer.name.clone(),
        issuer: issuer.issuer.clone(),
        audiences: issuer.audiences.clone(),
        manage_audiences: issuer.manage_audiences.clone(),
    });
    let roles =
        config.sources.iter().map(|(name, it)| (name.clone(), it.roles.keys().cloned().collect()));
    let requests = config.requestable_roles().map(|it| RequestRules {
        source: it.named.source_name.clone(),
        role: it.named.name.clone(),
        from: it.requests.from.clone(),
        approvers: it.approvers.to_vec(),
        max_seconds: it.requests.max.as_secs(),
    });
    let revealers = config
        .sources
        .iter()
        .filter_map(|(name, source)| Some((name.clone(), source.reveal.as_ref()?.who.clone())));
    ConfigSummary {
        release: env!("CARGO_PKG_VERSION").into(),
        issuers: issuers.collect(),
        roles: roles.collect(),
        admins: config.access.admins.clone(),
        auditors: config.access.auditors.clone(),
        requests: requests.collect(),
        revealers: revealers.collect(),
    }
}
