//! Everything that a running proxy holds, and its start and end.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use dq_api::Error;
use dq_api::audit::{Fact, IssuerSummary};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::budget::Budget;
use super::caller_limits::CallerLimits;
use super::policies::Policies;
use crate::audit::{self, Audit, LogReaders};
use crate::auth::{Authenticator, Caller};
use crate::config::Config;
use crate::engines::Engines;
use crate::telemetry::stage;

const TIDY_INTERVAL: Duration = Duration::from_mins(1);

pub struct Service {
    pub(super) config: Arc<Config>,
    authenticator: Authenticator,
    pub(super) policies: Policies,
    pub(super) caller_limits: CallerLimits,
    pub(super) audit: Audit,
    pub(super) log_readers: LogReaders,
    pub(super) engines: Engines,
    pub(super) budget: Budget,
    /// Queries run here and not in their connection's task, so that each writes its outcome.
    pub(super) queries: TaskTracker,
    pub(super) stop_queries: CancellationToken,
    pub(super) draining: CancellationToken,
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
        let audit = Audit::start(store.clone(), key);
        Ok(Self {
            log_readers: LogReaders::new(store, audit.clone()),
            config,
            authenticator,
            policies,
            caller_limits: CallerLimits::default(),
            audit,
            engines,
            budget: Budget::new(),
            queries: TaskTracker::new(),
            stop_queries: CancellationToken::new(),
            draining: CancellationToken::new(),
        })
    }

    /// Logs the start, with the parts of the configuration that decide who gets in.
    pub async fn announce(&self) -> anyhow::Result<()> {
        let config = &self.config;
        let issuers = config.issuers.iter().map(|issuer| IssuerSummary {
            name: issuer.name.clone(),
            issuer: issuer.issuer.clone(),
            audiences: issuer.audiences.clone(),
            manage_audiences: issuer.manage_audiences.clone(),
        });
        let roles = config
            .sources
            .iter()
            .map(|(name, it)| (name.clone(), it.roles.keys().cloned().collect()));
        let started = self.audit.record(Fact::ProxyStarted {
            release: env!("CARGO_PKG_VERSION").into(),
            issuers: issuers.collect(),
            roles: roles.collect(),
            admins: config.access.admins.clone(),
            auditors: config.access.auditors.clone(),
        });
        started.await.map(drop).ok().context("cannot write to the audit log")
    }

    /// The work in the background. It never ends.
    pub async fn maintain(&self) {
        let tidy = async {
            loop {
                tokio::time::sleep(TIDY_INTERVAL).await;
                self.caller_limits.forget_idle_callers();
            }
        };
        tokio::join!(self.authenticator.keep_keys_fresh(), tidy);
    }

    /// Ends the replies that would otherwise never end.
    pub fn begin_draining(&self) {
        self.draining.cancel();
    }

    /// Cancels the queries that still run, and writes every outcome.
    pub async fn close(&self) -> anyhow::Result<()> {
        self.stop_queries.cancel();
        self.queries.close();
        self.queries.wait().await;
        anyhow::ensure!(self.audit.close().await, "the last outcomes could not be logged");
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Sources and issuers do not count: while one is down, the others are still served.
    pub async fn is_ready(&self) -> bool {
        self.audit.is_writable().await && self.policies.current().await.is_ok()
    }

    /// `token` is an error if the request held none that could be read.
    pub async fn authenticate(
        &self,
        token: Result<&str, Error>,
        client_ip: Option<IpAddr>,
    ) -> Result<Caller, Error> {
        let check = async { self.authenticator.check(token?, client_ip).await };
        let checked = check.instrument(stage("auth")).await;
        if let Err(error) = &checked {
            self.audit.reject_token(client_ip, error).await;
        }
        checked
    }

    /// Logs that `caller` was refused `action`, and gives the error back.
    pub async fn refused(&self, caller: &Caller, action: &str, error: Error) -> Error {
        self.audit.refuse_access(caller, action, error.code).await;
        error
    }
}
