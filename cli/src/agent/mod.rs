//! The `dq` command. Its reader is a model with a limited context, so its output is kept short.

mod args;
mod budget;
mod destination;
mod explain;
mod export;
mod format;
mod input;
mod json;
mod params;
mod parquet;
mod query;
mod schema;
mod sql;
mod stdout;
mod usage;
mod whoami;

use std::process::ExitCode;

use dq_api::{Error, ErrorCode};

use self::args::Command;
use crate::client::{Address, Client, Token};
use crate::output::{CommandError, finish};

pub fn main() -> ExitCode {
    match usage::parse(std::env::args_os().collect()) {
        Ok(command) => finish(run(command)),
        Err(status) => status,
    }
}

/// The command line, for man pages and completions.
pub fn command() -> clap::Command {
    <args::Cli as clap::CommandFactory>::command()
}

fn run(command: Command) -> Result<(), CommandError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime
        .map_err(|error| ErrorCode::Unavailable.because(format!("cannot start: {error}")))?;
    let result = runtime.block_on(async {
        match command {
            Command::Query(args) => query::run(args).await,
            Command::Schema(args) => schema::run(args).await,
            Command::Explain(args) => explain::run(args).await,
            Command::Whoami(args) => whoami::run(args).await,
        }
    });
    // Dropping the runtime would wait for a DNS lookup that has already timed out.
    runtime.shutdown_background();
    result
}

fn client() -> Result<Client, Error> {
    let address = Address::from_env()?.ok_or_else(|| {
        ErrorCode::BadRequest
            .because("DQ_URL is not set")
            .with_hint("ask the user for dq's address: https://…, http://… or unix:PATH")
    })?;
    Ok(Client::new(address)?.with_token(Token::from_env()?))
}

/// Formats a count with its noun, such as `1 row` or `2 rows`.
fn counted(count: impl TryInto<u8> + std::fmt::Display + Copy, noun: &str) -> String {
    let plural = if matches!(count.try_into(), Ok(1)) { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
