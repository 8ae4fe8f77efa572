//! Finds a server among the URL's hosts, logs in, and decides whether callers may use the session.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use dq_api::{Error, ErrorCode};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::address::{Address, TargetSession};
use super::connection::Connection;
use super::direct::SessionPath;
use super::error::{SessionError, incompatible_server};
use super::login::Handshake;
use super::request::Request;
use super::transport::Route;
use crate::engines::settings::{Setting, SettingError, Settings};
use crate::engines::shared::account::Account;
use crate::engines::shared::pool::{Connect, Session};
use crate::net::{Host, SslMode, TlsFailed};

/// The pool asks this again every few seconds, so it must stay cheap.
const SESSION_FACTS: &str = "SELECT pg_is_in_recovery(),
    EXISTS (SELECT FROM pg_roles WHERE rolsuper AND rolname IN (current_user, session_user)),
    EXISTS (SELECT FROM pg_class WHERE relname = 'dq_audit_events' AND relpersistence <> 't'),
    current_setting('search_path')";

/// A shorter limit could stop the session's own clean-up, and the server refuses a much longer one.
const SESSION_TIMEOUTS: Range<Duration> = Duration::from_secs(1)..Duration::from_hours(24);

const READ_ONLY_ADVICE: &str =
    "log in as a role that can only read (deploy/postgres/create-role.sql makes one)";

pub struct Connector {
    pub address: Address,
    pub account: Account,
    /// The index of the host to try first, so that new connections do not wait for one that is down.
    last_good_host: AtomicUsize,
    /// Whether the next login asks for dq's settings at start-up. Each login finds that out.
    sends_settings: AtomicBool,
    /// The time limit that such a login asks for.
    usual_timeout: Option<Duration>,
    /// A session that runs one statement would not repay a second login.
    is_for_one_statement: bool,
    /// The search path of the newest session. `ALTER ROLE … SET` changes only new sessions, and the
    /// guard assumes one path for all, so an older session with another path is replaced.
    search_path: Mutex<String>,
}

/// The facts about a session that decide whether callers may use it.
#[derive(Default)]
pub struct SessionFacts {
    standby: bool,
    pub superuser: bool,
    pub holds_store: bool,
    search_path: String,
}

impl SessionFacts {
    pub async fn of(connection: &mut Connection, timeout: Duration) -> Result<Self, SessionError> {
        // Anything but a plain "no" counts as a yes.
        let (mut answers, mut search_path) = ([true; 3], String::new());
        connection.send(Request::fixed(SESSION_FACTS, Instant::now() + timeout)).await?;
        let read = connection.for_each_row(|row| {
            answers.iter_mut().zip(row.cells()).for_each(|(it, cell)| *it = cell != Some("f"));
            search_path = row.cells().last().flatten().unwrap_or_default().into();
        });
        read.await?;
        let [standby, superuser, holds_store] = answers;
        Ok(Self { standby, superuser, holds_store, search_path })
    }
}

impl Connector {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let address = Address::parse(settings.url.as_str(), &settings.folder);
        Ok(Self {
            address: address.map_err(|cause| Setting::Url.error(cause))?,
            account: Account::new(settings, READ_ONLY_ADVICE),
            last_good_host: AtomicUsize::new(0),
            sends_settings: AtomicBool::new(false),
            usual_timeout: Some(settings.timeout).filter(|it| SESSION_TIMEOUTS.contains(it)),
            is_for_one_statement: false,
            search_path: Mutex::default(),
        })
    }

    pub fn for_one_statement(self) -> Self {
        Self { is_for_one_statement: true, ..self }
    }

    fn check_session(&self, facts: &SessionFacts) -> Result<(), Error> {
        if facts.holds_store {
            let error = ErrorCode::Forbidden.because("this database holds dq's own store");
            return Err(error.with_hint("dq's operator must give the store a database of its own"));
        }
        self.account.check_superuser(facts.superuser)
    }

    /// Whether a server in this state is one that the URL asks for, at least as a fallback.
    fn matches_target(&self, facts: &SessionFacts) -> bool {
        match self.address.target_session {
            TargetSession::Any | TargetSession::PreferStandby => true,
            TargetSession::Primary => !facts.standby,
            TargetSession::Standby => facts.standby,
        }
    }

    /// Logs in to the first suitable host. The error is for the operator, and names the hosts.
    pub async fn connect_to_any_host(&self) -> anyhow::Result<(Connection, SessionFacts)> {
        let password = self.account.password().await?;
        let handshake = Handshake {
            address: &self.address,
            user: &self.account.user,
            password: password.as_ref(),
            sends_settings: self.sends_settings.load(Relaxed),
            usual_timeout: self.usual_timeout,
        };
        let (hosts, limit) = (&self.address.hosts, self.address.connect_timeout);
        let in_order = hosts.iter().enumerate().cycle().skip(self.last_good_host.load(Relaxed));
        let (mut fallback, mut errors) = (None, Vec::new());
        for (index, host) in in_order.take(hosts.len()) {
            let attempt = timeout(limit, self.try_host(&handshake, host)).await;
            let attempt = attempt.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")));
            match attempt.with_context(|| host.to_string()) {
                Ok(found)
                    if found.1.standby
                        || self.address.target_session != TargetSession::PreferStandby =>
                {
                    self.last_good_host.store(index, Relaxed);
                    return Ok(found);
                }
                Ok(found) => drop(fallback.get_or_insert(found)),
                Err(error) => errors.push(error),
            }
        }
        fallback.ok_or_else(|| combine_errors(errors))
    }

    async fn try_host(
        &self,
        handshake: &Handshake<'_>,
        host: &Host,
    ) -> anyhow::Result<(Connection, SessionFacts)> {
        let mut handshake = *handshake;
        let login = self.log_in(&handshake, host).await;
        let mut connection = match login.inspect_err(|_| self.sends_settings.store(false, Relaxed))
        {
            // A pooler may have taken the server's place.
            Err(cause) if handshake.sends_settings && is_refusal(&cause) => {
                handshake.sends_settings = false;
                self.log_in(&handshake, host).await?
            }
            login => login?,
        };
        let facts = SessionFacts::of(&mut connection, self.address.connect_timeout).await?;
        ensure!(
            self.matches_target(&facts),
            "it is not the kind that `target_session_attrs` asks for"
        );
        if !self.is_for_one_statement {
            let (session_timeout, limit) =
                (handshake.session_timeout(), self.address.connect_timeout);
            let path = SessionPath::of(&mut connection, limit).await;
            connection.shortcuts = path.shortcuts(session_timeout);
            self.sends_settings.store(path.suits_settings_at_login(), Relaxed);
        }
        Ok((connection, facts))
    }

    /// Logs in a second time if the first login shows that it should have asked for other settings.
    async fn connect_with_fitting_login(&self) -> anyhow::Result<(Connection, SessionFacts)> {
        let sent_settings = self.sends_settings.load(Relaxed);
        let (connection, facts) = self.connect_to_any_host().await?;
        if self.sends_settings.load(Relaxed) == sent_settings {
            return Ok((connection, facts));
        }
        connection.close().await;
        self.connect_to_any_host().await
    }

    async fn log_in(&self, handshake: &Handshake<'_>, host: &Host) -> anyhow::Result<Connection> {
        let attempt = async |encrypted: bool| {
            let tls = encrypted.then(|| self.address.tls.connector()).transpose()?;
            handshake.run(Route { host: host.clone(), tls }).await
        };
        let (encrypted, may_switch) = match (host, self.address.tls.mode()) {
            (Host::Socket(_), _) | (_, SslMode::Disable) => (false, false),
            (_, SslMode::Allow) => (false, true),
            (_, SslMode::Prefer) => (true, true),
            (_, SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull) => (true, false),
        };
        match attempt(encrypted).await {
            Err(first) if may_switch && first.is::<TlsFailed>() => attempt(false).await,
            // If both attempts fail, the server's refusal tells more than a failure of TLS.
            Err(first) if may_switch && is_refused_by_login_rules(&first) => attempt(!encrypted)
                .await
                .map_err(|second| if second.is::<TlsFailed>() { first } else { second }),
            outcome => outcome,
        }
    }
}

/// One error that names each host's. Its root cause is a server's own refusal, if there was one.
fn combine_errors(mut errors: Vec<anyhow::Error>) -> anyhow::Error {
    errors.sort_by_key(is_refusal);
    let cause = errors.pop().unwrap_or_else(|| anyhow!("the URL names no host"));
    errors.iter().rfold(cause, |cause, other| cause.context(format!("{other:#}; also")))
}

impl Connect for Connector {
    type Session = Connection;

    fn connect_timeout(&self) -> Duration {
        self.address.connect_timeout
    }

    fn shares_cores(&self) -> bool {
        self.address.hosts.iter().all(Host::is_this_machine)
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let (connection, facts) = self.connect_with_fitting_login().await.map_err(|cause| {
            let error = self.account.login_error(&cause, is_refusal(&cause));
            if is_incompatible(&cause) { incompatible_server() } else { error }
        })?;
        self.search_path.lock().await.clone_from(&facts.search_path);
        self.check_session(&facts).map(|()| connection)
    }

    async fn recheck(
        &self,
        session: &mut Connection,
        within: Duration,
    ) -> Option<Result<(), Error>> {
        let facts = SessionFacts::of(session, within).await.ok()?;
        let is_current = *self.search_path.lock().await == facts.search_path;
        (is_current && self.matches_target(&facts)).then(|| self.check_session(&facts))
    }

    async fn abandon(&self, session: &mut Connection) -> anyhow::Result<()> {
        session.cancel().await
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SessionError::Server(_)))
}

/// Whether the login succeeded, and the server then refused one of dq's own statements.
pub fn is_incompatible(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SessionError::Server(it)) if it.is_incompatibility())
}

/// `pg_hba.conf` can treat connections with and without TLS differently, and so can PgBouncer.
fn is_refused_by_login_rules(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SessionError::Server(it)) if it.sqlstate == "28000" || it.sqlstate == "08P01")
}
