//! Logs in, and decides whether callers may use the session.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use dq_api::{Error, ErrorCode};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::address::Address;
use super::connection::Connection;
use super::failure::Failure;
use super::grants::Grants;
use super::login::Login;
use super::server::Server;
use crate::config::{Password, Role};
use crate::engines::net::unavailable;
use crate::engines::pool::{Connect, Session};

pub const SUPERUSER_REMEDY: &str = "log in as an account that can only read \
    (deploy/mysql/create-account.sql makes one), or set `allow_superuser = true` for this role";
const NO_SUCH_SESSION: u16 = 1094;

pub struct Connector {
    pub address: Address,
    pub user: String,
    password: Option<Password>,
    pub allow_superuser: bool,
}

impl Connector {
    pub fn new(address: Address, role: &Role) -> Self {
        let (user, password) = (role.user.clone(), role.password.clone());
        Self { address, user, password, allow_superuser: role.allow_superuser }
    }

    /// Logs in, with an error for the operator.
    pub async fn reach(&self) -> anyhow::Result<(Connection, Grants)> {
        let password = self.password().await?;
        let patience = self.address.connect_timeout;
        let attempt = timeout(patience, async {
            let mut connection = self.log_in(&password).await?;
            let grants = Grants::of(&mut connection, patience).await?;
            Ok((connection, grants))
        });
        let outcome =
            attempt.await.unwrap_or_else(|_| Err(anyhow!("no answer within {patience:?}")));
        outcome.with_context(|| self.address.host.to_string())
    }

    async fn password(&self) -> anyhow::Result<SecretString> {
        match &self.password {
            Some(password) => password.read().await,
            None => Ok(SecretString::default()),
        }
    }

    async fn log_in(&self, password: &SecretString) -> anyhow::Result<Connection> {
        let password = password.expose_secret();
        let login = Login { address: &self.address, user: &self.user, password };
        let mut connection = Connection::new(login.run().await?);
        connection.server = Server::of(&mut connection).await?;
        Ok(connection)
    }

    fn admit(&self, grants: &Grants) -> Result<(), Error> {
        if grants.are_all_powerful() && !self.allow_superuser {
            let error = ErrorCode::Forbidden.because("dq does not run queries as a superuser");
            return Err(error.with_hint(format!("dq's operator must {SUPERUSER_REMEDY}")));
        }
        Ok(())
    }
}

impl Connect for Connector {
    type Session = Connection;

    async fn connect(&self) -> Result<Connection, Error> {
        let (connection, grants) = self.reach().await.map_err(|cause| {
            let turned_away = matches!(cause.downcast_ref(), Some(Failure::Server(_)));
            let cause = format!("{cause:#}");
            tracing::warn!(user = self.user, cause, "cannot connect to a source");
            unavailable(if turned_away {
                "the database turned dq's login away"
            } else {
                "dq cannot connect to the database"
            })
        })?;
        self.admit(&grants).map(|()| connection)
    }

    async fn readmit(
        &self,
        session: &mut Connection,
        within: Duration,
    ) -> Option<Result<(), Error>> {
        Some(self.admit(&Grants::of(session, within).await.ok()?))
    }

    /// An account may kill its own sessions. KILL QUERY would miss one that has not yet begun.
    async fn abandon(&self, session: Connection) -> anyhow::Result<()> {
        if !session.may_be_running() {
            return Ok(());
        }
        let mut killer = self.log_in(&self.password().await?).await?;
        let (own, target) = (&killer.server, &session.server);
        // On another server, or after a restart, the number is someone else's.
        let is_same = own.identity == target.identity && own.session_id > target.session_id;
        ensure!(is_same, "another server answered");
        let killed = killer.execute(&format!("KILL CONNECTION {}", target.session_id)).await;
        killer.close().await;
        match killed {
            Err(Failure::Server(error)) if error.number == NO_SUCH_SESSION => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}
