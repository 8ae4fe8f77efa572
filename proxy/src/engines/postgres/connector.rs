//! Finds a server among the URL's hosts, logs in, and decides whether callers may use the session.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use dq_api::{Error, ErrorCode};
use tokio::time::{Instant, timeout};

use super::address::{Address, Wanted};
use super::connection::Connection;
use super::error::SessionError;
use super::login::Login;
use super::request::Request;
use super::transport::Route;
use crate::engines::settings::Settings;
use crate::engines::shared::account::Account;
use crate::engines::shared::pool::Connect;
use crate::net::{Host, SslMode, TlsFailed};

/// The pool asks this again every few seconds, so it must stay cheap.
const SESSION_FACTS: &str = "SELECT pg_catalog.pg_is_in_recovery(),
    EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolsuper AND rolname IN (current_user, session_user)),
    EXISTS (SELECT FROM pg_catalog.pg_class WHERE relname = 'dq_audit_events' AND relpersistence <> 't')";

const READ_ONLY_ADVICE: &str =
    "log in as a role that can only read (deploy/postgres/create-role.sql makes one)";

pub struct Connector {
    pub address: Address,
    pub account: Account,
    /// Starting there spares each new connection the wait for a host that is down.
    last_good_host: AtomicUsize,
}

/// What a session turned out to be.
#[derive(Default)]
pub struct SessionFacts {
    standby: bool,
    pub superuser: bool,
    pub holds_store: bool,
}

impl SessionFacts {
    pub async fn of(connection: &mut Connection, timeout: Duration) -> Result<Self, SessionError> {
        // Anything but a plain "no" counts as a yes.
        let mut answers = [true; 3];
        connection.send(Request::fixed(SESSION_FACTS, Instant::now() + timeout)).await?;
        let read = connection.for_each_row(|row| {
            answers.iter_mut().zip(row.cells()).for_each(|(it, cell)| *it = cell != Some("f"));
        });
        read.await?;
        let [standby, superuser, holds_store] = answers;
        Ok(Self { standby, superuser, holds_store })
    }
}

impl Connector {
    pub fn new(address: Address, settings: &Settings) -> Self {
        let account = Account::new(settings, READ_ONLY_ADVICE);
        Self { address, account, last_good_host: AtomicUsize::new(0) }
    }

    fn admit(&self, facts: &SessionFacts) -> Result<(), Error> {
        if facts.holds_store {
            let error = ErrorCode::Forbidden.because("this database holds dq's own store");
            return Err(error.with_hint("dq's operator must give the store a database of its own"));
        }
        self.account.check_superuser(facts.superuser)
    }

    /// Whether a server in this state is one that the URL asks for, if only as a last resort.
    fn suits(&self, facts: &SessionFacts) -> bool {
        match self.address.wanted {
            Wanted::Any | Wanted::PreferStandby => true,
            Wanted::Primary => !facts.standby,
            Wanted::Standby => facts.standby,
        }
    }

    /// Logs in, with an error for the operator.
    pub async fn reach(&self) -> anyhow::Result<(Connection, SessionFacts)> {
        let password = self.account.password().await?;
        let login =
            Login { address: &self.address, user: &self.account.user, password: password.as_ref() };
        let (hosts, limit) = (&self.address.hosts, self.address.connect_timeout);
        let in_turn = hosts.iter().enumerate().cycle().skip(self.last_good_host.load(Relaxed));
        let (mut last_resort, mut failures) = (None, Vec::new());
        for (index, host) in in_turn.take(hosts.len()) {
            let attempt = timeout(limit, self.try_host(&login, host)).await;
            let attempt = attempt.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")));
            match attempt.with_context(|| host.to_string()) {
                Ok(found) if found.1.standby || self.address.wanted != Wanted::PreferStandby => {
                    self.last_good_host.store(index, Relaxed);
                    return Ok(found);
                }
                Ok(found) => drop(last_resort.get_or_insert(found)),
                Err(failure) => failures.push(failure),
            }
        }
        last_resort.ok_or_else(|| all_of(failures))
    }

    async fn try_host(
        &self,
        login: &Login<'_>,
        host: &Host,
    ) -> anyhow::Result<(Connection, SessionFacts)> {
        let mut connection = self.log_in(login, host).await?;
        let facts = SessionFacts::of(&mut connection, self.address.connect_timeout).await?;
        ensure!(self.suits(&facts), "it is not the kind that `target_session_attrs` asks for");
        Ok((connection, facts))
    }

    async fn log_in(&self, login: &Login<'_>, host: &Host) -> anyhow::Result<Connection> {
        let by = async |encrypted: bool| {
            let tls = encrypted.then(|| self.address.tls.connector()).transpose()?;
            login.by(Route { host: host.clone(), tls }).await
        };
        let (encrypted, may_switch) = match (host, self.address.tls.mode()) {
            (Host::Socket(_), _) | (_, SslMode::Disable) => (false, false),
            (_, SslMode::Allow) => (false, true),
            (_, SslMode::Prefer) => (true, true),
            (_, SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull) => (true, false),
        };
        match by(encrypted).await {
            Err(first) if may_switch && first.is::<TlsFailed>() => by(false).await,
            // Of two refusals, the one that got as far as the server's rules says more.
            Err(first) if may_switch && no_rule_for_it(&first) => by(!encrypted)
                .await
                .map_err(|second| if second.is::<TlsFailed>() { first } else { second }),
            outcome => outcome,
        }
    }
}

/// Names every host's failure. Its cause is a server's own refusal, if there was one.
fn all_of(mut failures: Vec<anyhow::Error>) -> anyhow::Error {
    failures.sort_by_key(|failure| matches!(failure.downcast_ref(), Some(SessionError::Server(_))));
    let cause = failures.pop().unwrap_or_else(|| anyhow!("the URL names no host"));
    failures.iter().rfold(cause, |cause, other| cause.context(format!("{other:#}; also")))
}

impl Connect for Connector {
    type Session = Connection;

    fn connect_timeout(&self) -> Duration {
        self.address.connect_timeout
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let (connection, facts) = self.reach().await.map_err(|cause| {
            let refused = matches!(cause.downcast_ref(), Some(SessionError::Server(_)));
            self.account.login_error(&cause, refused)
        })?;
        self.admit(&facts).map(|()| connection)
    }

    async fn recheck(
        &self,
        session: &mut Connection,
        within: Duration,
    ) -> Option<Result<(), Error>> {
        let facts = SessionFacts::of(session, within).await.ok()?;
        self.suits(&facts).then(|| self.admit(&facts))
    }

    async fn abandon(&self, session: Connection) -> anyhow::Result<()> {
        session.abandon().await
    }
}

/// `pg_hba.conf` can treat connections with and without TLS differently, and so can PgBouncer.
fn no_rule_for_it(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SessionError::Server(it)) if it.sqlstate == "28000" || it.sqlstate == "08P01")
}
