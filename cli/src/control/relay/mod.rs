//! `dqctl relay`: adds the person's token to an agent's requests, outside the agent's sandbox.

mod access;
mod call;
mod connections;
mod forward;
mod listener;
mod scope;
mod tokens;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::Args;
use dq_api::{Error, ErrorCode};
use tokio::signal::unix::{SignalKind, signal};

use self::connections::accept;
use self::forward::Forwarder;
use self::listener::Listener;
pub use self::listener::{KeyLifetime, new_key};
pub use self::scope::Scope;
pub use self::tokens::TokenSource;
use super::files;
use crate::client::{Address, Client, Token, env_var};
use crate::output::{CommandError, notice};

const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Options {
    /// Listen on this Unix socket, rather than on one that dqctl names
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Listen on loopback TCP, such as 127.0.0.1:8471, with a secret key in the URL
    #[arg(long, value_name = "ADDRESS", conflicts_with = "socket", value_parser = address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    pub scope: Scope,
}

/// Parses `--listen`. A bare port, or `localhost:PORT`, means 127.0.0.1.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "give an address such as 127.0.0.1:8471"),
    }
}

pub struct Relay {
    listener: Listener,
    forwarder: Arc<Forwarder>,
}

pub async fn serve(options: Options) -> Result<(), CommandError> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let socket = || Ok(files::runtime_folder()?.join("relay.sock"));
    let relay = Relay::bind(options, socket, KeyLifetime::AcrossRestarts, env_var("DQ_SESSION"))?;
    if let Some(name) = relay.try_token().await? {
        notice(&format!("relaying to {} as {name}", relay.forwarder.proxy.address()));
    }
    writeln!(io::stdout(), "DQ_URL={}", relay.url())?;
    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    relay.serve_until(stop).await;
    Ok(())
}

impl Relay {
    pub fn bind(
        options: Options,
        default_socket: impl FnOnce() -> Result<PathBuf, Error>,
        key_lifetime: KeyLifetime,
        session: Option<String>,
    ) -> Result<Self, Error> {
        hide_from_other_processes();
        let Options { socket, listen, scope } = options;
        let proxy = files::proxy_address()?;
        let tokens = TokenSource::from_env(&proxy)?;
        let listener = match listen {
            Some(address) => Listener::on_port(address, key_lifetime)?,
            None => Listener::on_socket(&socket.map_or_else(default_socket, Ok)?)?,
        };
        if listener.url().parse::<Address>().is_ok_and(|own| own == proxy) {
            return Err(ErrorCode::BadRequest
                .because("DQ_URL names this relay itself")
                .with_hint("for dqctl, unset it or set it to the proxy's URL"));
        }
        let (proxy, guard) = (Client::new(proxy)?, listener.guard());
        let forwarder = Arc::new(Forwarder { proxy, tokens, guard, scope, session });
        Ok(Self { listener, forwarder })
    }

    /// Tries the token, and returns the name that the proxy knows its holder by. A token that may
    /// not query, such as a manage token, is an error. Other problems are only reported, since they
    /// can be fixed while the relay runs.
    pub async fn try_token(&self) -> Result<Option<String>, Error> {
        match tokio::time::timeout(FIRST_CALL_TIMEOUT, self.forwarder.whoami()).await {
            Ok(Ok(caller)) => return Ok(Some(caller.email.unwrap_or(caller.subject))),
            Ok(Err(error)) if error.code == ErrorCode::Forbidden => return Err(error),
            Ok(Err(Error { message, hint, .. })) => {
                let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                notice(&format!("queries will fail for now: {message}{hint}"));
            }
            Err(_) => notice("the token could not be tried in time"),
        }
        Ok(None)
    }

    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// The current token, if one can be obtained in time.
    pub async fn token(&self) -> Option<Token> {
        let token = tokio::time::timeout(FIRST_CALL_TIMEOUT, self.forwarder.tokens.get(None));
        token.await.ok()?.ok()
    }

    /// Serves until `stop` completes. Every connection is then closed, which cancels the running
    /// queries.
    pub async fn serve_until<T>(self, stop: impl Future<Output = T>) -> T {
        let accepting = async {
            match self.listener {
                Listener::Socket(listener, _file) => accept(listener, &self.forwarder).await,
                Listener::Port(listener, ..) => {
                    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
                    accept(listener, &self.forwarder).await
                }
            }
        };
        let outcome = tokio::select! {
            outcome = stop => outcome,
            never = accepting => match never {},
        };
        self.forwarder.tokens.wait_for_refresh().await;
        outcome
    }
}

/// Stops other processes of this user from reading the relay's memory and environment.
fn hide_from_other_processes() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
