//! Logs in, and decides whether callers may use the session.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use dq_api::Error;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::address::Address;
use super::connection::Connection;
use super::error::SessionError;
use super::grants::AccountGrants;
use super::handshake::Handshake;
use super::server::Server;
use crate::engines::settings::Settings;
use crate::engines::shared::account::Account;
use crate::engines::shared::pool::{Connect, Session};

const READ_ONLY_ADVICE: &str =
    "log in as an account that can only read (deploy/mysql/create-account.sql makes one)";
const NO_SUCH_SESSION: u16 = 1094;

pub struct Connector {
    pub address: Address,
    pub account: Account,
}

impl Connector {
    pub fn new(address: Address, settings: &Settings) -> Self {
        Self { address, account: Account::new(settings, READ_ONLY_ADVICE) }
    }

    /// Logs in and reads the account's grants. The error is for the operator, not for callers.
    pub async fn connect_and_read_grants(&self) -> anyhow::Result<(Connection, AccountGrants)> {
        let password = self.password().await?;
        let limit = self.address.connect_timeout;
        let attempt = timeout(limit, async {
            let mut connection = self.log_in(&password).await?;
            let grants = AccountGrants::of(&mut connection, limit).await?;
            Ok((connection, grants))
        });
        let outcome = attempt.await.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")));
        outcome.with_context(|| self.address.host.to_string())
    }

    async fn password(&self) -> anyhow::Result<SecretString> {
        Ok(self.account.password().await?.unwrap_or_default())
    }

    async fn log_in(&self, password: &SecretString) -> anyhow::Result<Connection> {
        let password = password.expose_secret();
        let handshake = Handshake { address: &self.address, user: &self.account.user, password };
        let mut connection = Connection::new(handshake.run().await?);
        connection.server = Server::of(&mut connection).await?;
        Ok(connection)
    }

    fn admit(&self, grants: &AccountGrants) -> Result<(), Error> {
        self.account.check_superuser(grants.make_superuser())
    }
}

impl Connect for Connector {
    type Session = Connection;

    fn connect_timeout(&self) -> Duration {
        self.address.connect_timeout
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let (connection, grants) = self.connect_and_read_grants().await.map_err(|cause| {
            let refused = matches!(cause.downcast_ref(), Some(SessionError::Server(_)));
            self.account.login_error(&cause, refused)
        })?;
        self.admit(&grants).map(|()| connection)
    }

    async fn recheck(
        &self,
        session: &mut Connection,
        within: Duration,
    ) -> Option<Result<(), Error>> {
        Some(self.admit(&AccountGrants::of(session, within).await.ok()?))
    }

    /// Kills the session from a second connection, which any account may do to its own sessions.
    /// `KILL QUERY` would miss a statement that the server has not yet started.
    async fn abandon(&self, session: &mut Connection) -> anyhow::Result<()> {
        if !session.may_be_running() {
            return Ok(());
        }
        let mut killer = self.log_in(&self.password().await?).await?;
        let (own, target) = (&killer.server, &session.server);
        // On another server, or after a restart, the session ID belongs to a different session.
        let is_same = own.identity == target.identity && own.session_id > target.session_id;
        ensure!(is_same, "another server answered");
        let killed = killer.execute(&format!("KILL CONNECTION {}", target.session_id)).await;
        killer.close().await;
        match killed {
            Err(SessionError::Server(error)) if error.number == NO_SUCH_SESSION => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}
