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
use super::masks::Login;
use super::server::Server;
use crate::engines::settings::Settings;
use crate::engines::shared::account::Account;
use crate::engines::shared::pool::Connect;

const READ_ONLY_ADVICE: &str =
    "log in as an account that can only read (deploy/mysql/create-account.sql makes one)";
const DATABASE_DENIED: u16 = 1044;
const NO_SUCH_SESSION: u16 = 1094;

pub struct Connector {
    pub address: Address,
    pub account: Account,
    /// Such an account may have lost every privilege in the URL's database.
    pub uses_masks: bool,
}

impl Connector {
    pub fn new(address: Address, settings: &Settings, uses_masks: bool) -> Self {
        Self { address, account: Account::new(settings, READ_ONLY_ADVICE), uses_masks }
    }

    /// Logs in and reads the account's grants. The error is for the operator, not for callers.
    pub async fn connect_and_read_grants(&self) -> anyhow::Result<(Connection, AccountGrants)> {
        let password = self.password().await?;
        let limit = self.address.connect_timeout;
        let attempt = timeout(limit, async {
            let mut connection = self.log_in(&password).await?;
            let grants = AccountGrants::of(&mut connection, limit).await;
            let grants = grants.with_context(|| connection.server.version.to_string())?;
            if self.uses_masks {
                connection.login = Login::read(&mut connection, &grants).await?;
                connection.reset().await?;
            }
            Ok((connection, grants))
        });
        let outcome = attempt.await.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")));
        outcome.with_context(|| self.address.host.to_string())
    }

    /// Kills a session's `QUERY` or `CONNECTION` from a second connection, which it returns. Any
    /// account may do that to its own sessions.
    pub async fn kill(&self, what: &str, target: &Server) -> anyhow::Result<Connection> {
        let mut killer = self.log_in(&self.password().await?).await?;
        let own = &killer.server;
        // On another server, or after a restart, the session ID belongs to a different session.
        let is_same = own.identity == target.identity && own.session_id > target.session_id;
        ensure!(is_same, "another server answered");
        match killer.execute(&format!("KILL {what} {}", target.session_id)).await {
            Err(SessionError::Server(error)) if error.number == NO_SUCH_SESSION => Ok(killer),
            outcome => Ok(outcome.map(|()| killer)?),
        }
    }

    async fn password(&self) -> anyhow::Result<SecretString> {
        Ok(self.account.password().await?.unwrap_or_default())
    }

    async fn log_in(&self, password: &SecretString) -> anyhow::Result<Connection> {
        let (address, password) = (&self.address, password.expose_secret());
        let (database, user) = (address.database.as_deref(), &*self.account.user);
        let handshake = Handshake { address, database, user, password };
        let is_denied = |cause: &anyhow::Error| matches!(cause.downcast_ref(), Some(SessionError::Server(it)) if it.number == DATABASE_DENIED);
        let mut connection = Connection::new(match handshake.run().await {
            Err(cause) if self.uses_masks && is_denied(&cause) => {
                Box::pin(Handshake { database: None, ..handshake }.run()).await?
            }
            outcome => outcome?,
        });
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
            let Some(SessionError::Server(refusal)) = cause.downcast_ref() else {
                return self.account.login_error(&cause, false);
            };
            let error = self.account.login_error(&cause, true);
            if !refusal.shows_unsupported_server() {
                return error;
            }
            error
                .code
                .because("the database does not support a statement that dq needs")
                .with_hint("retrying will not help: dq's operator must run `dq-proxy check`")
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

    /// `KILL QUERY` would miss a statement that the server has not yet started.
    async fn abandon(&self, session: &mut Connection) -> anyhow::Result<()> {
        if session.may_be_running() {
            session.killer = Some(self.kill("CONNECTION", &session.server).await?.into());
        }
        Ok(())
    }
}
