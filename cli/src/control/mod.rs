//! The `dqctl` command.

mod audit;
mod files;
mod login;
mod mappings;
mod old_proxy;
mod relay;
mod report;
mod requests;
mod reveal;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use dq_api::{Error, ErrorCode};
use dq_common::root_cause;

use self::login::{Purpose, SavedLogin};
use crate::client::{Client, Token, env_var};
use crate::output::{CommandError, finish};

const ENVIRONMENT: &str = "\
Environment:
  DQ_URL            the proxy, in place of the one that `login` remembered
  DQ_TOKEN          for `relay`, `run` and `request`, in place of a saved login: a token,
  DQ_TOKEN_FILE       or a file that holds one,
  DQ_TOKEN_COMMAND    or a shell command that prints one
  DQ_MANAGE_TOKEN   in place of a saved `login --manage`";

/// Sign in to dq, let an agent query as you without your token, and administer dq.
#[derive(Parser)]
#[command(name = "dqctl", version, after_help = ENVIRONMENT)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sign in at the proxy's identity provider
    Login(login::SignIn),
    /// Revoke and delete the saved logins for the proxy
    Logout(login::Logout),
    /// Print the saved login's token, refreshed if it is about to expire
    Token(login::PrintToken),
    /// Forward an agent's queries to the proxy, adding your token on the way
    Relay(relay::Options),
    /// Run a command with a relay of its own, and no token in its environment
    ///
    /// This is not a sandbox: the command can still read your files, the saved login among them.
    Run(run::Run),
    /// Ask for a role for a time, and get a link to send to an approver
    Request(requests::Request),
    /// List, approve, deny or withdraw requests for a role
    #[command(subcommand)]
    Requests(requests::Requests),
    /// Print an agent's answer with the real values in place of its pseudonyms
    ///
    /// Only the pseudonyms are sent to the proxy, which logs them with your reason.
    Reveal(reveal::Reveal),
    /// Print the pseudonym of a value, so that you can ask an agent about it
    Pseudonym(reveal::FindPseudonym),
    /// Decide who gets which role
    #[command(subcommand)]
    Mappings(Box<mappings::Mappings>),
    /// Search, export and verify the log of queries
    #[command(subcommand)]
    Audit(Box<audit::Audit>),
}

pub fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(command.run()),
        Err(error) => {
            let message = format!("cannot start: {}", root_cause(&error));
            finish(Err(ErrorCode::Unavailable.because(message).into()))
        }
    }
}

/// The command line, for man pages and completions.
pub fn command() -> clap::Command {
    <Arguments as clap::CommandFactory>::command()
}

impl Command {
    async fn run(self) -> ExitCode {
        finish(match self {
            Self::Login(login) => login.run().await,
            Self::Logout(logout) => logout.run().await,
            Self::Token(token) => token.run().await,
            Self::Request(request) => request.run().await,
            Self::Requests(requests) => requests.run().await,
            Self::Reveal(reveal) => reveal.run().await,
            Self::Pseudonym(pseudonym) => pseudonym.run().await,
            Self::Mappings(mappings) => mappings.run().await,
            Self::Audit(audit) => audit.run().await,
            Self::Relay(options) => relay::serve(options).await,
            Self::Run(run) => match run.run().await {
                Ok(status) => return status,
                Err(error) => Err(CommandError::from(error)),
            },
        })
    }
}

/// A client for the manage routes, with `DQ_MANAGE_TOKEN` or else the saved manage login. The
/// client does not renew its token, so a long-running command must call this again.
pub async fn manage_client() -> Result<Client, Error> {
    let proxy = files::proxy_address()?;
    let token = match env_var("DQ_MANAGE_TOKEN") {
        Some(token) => Token::new(&token)?,
        None => Token::new(SavedLogin::at(&proxy, Purpose::Manage)?.bearer().await?.secret())?,
    };
    Ok(Client::new(proxy)?.with_token(token))
}

/// A client with the query token that a relay would use.
async fn query_client() -> Result<Client, Error> {
    let proxy = files::proxy_address()?;
    let token = relay::TokenSource::from_env(&proxy)?.get(None).await?;
    Ok(Client::new(proxy)?.with_token(token))
}
