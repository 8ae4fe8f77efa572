//! The `dq-proxy` command.

mod check;
mod demo;
mod init;
mod logging;
mod manuals;
mod masks;
mod move_store;
mod rotate_key;
mod serve;
mod token;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::manuals::ClientCommands;
use crate::{engines, store};

/// A read-only SQL proxy for AI agents. To see it work, run `dq-proxy demo`.
#[derive(Parser)]
#[command(name = "dq-proxy", version)]
struct Arguments {
    /// The configuration file
    #[arg(long, global = true, env = "DQ_CONFIG", default_value = "dq.toml", value_name = "FILE")]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create the store and the signing key, and a configuration if there is none
    Init(init::Arguments),
    /// Run the service. SIGHUP makes it reload the configuration
    Serve(logging::Arguments),
    /// Try the store, every issuer and every role, and say what to fix
    Check,
    /// Show personal data to agents only as pseudonyms
    #[command(subcommand)]
    Masks(masks::Command),
    /// Sign a token of the `local` issuer
    Token(token::Arguments),
    /// Move a SQLite store into the configuration's empty PostgreSQL store
    MoveStore(move_store::Arguments),
    /// Change the key that signs the audit log
    RotateKey(rotate_key::Arguments),
    /// Serve a sample shop and give a tour, with nothing to set up
    Demo(demo::Arguments),
    /// Write the man pages and shell completions of all three programs
    Manuals(manuals::Arguments),
}

pub fn main(clients: ClientCommands) -> ExitCode {
    if let Some(code) = engines::run_as_worker() {
        return code;
    }
    let Arguments { config, command } = Arguments::parse();
    let result = match command {
        Command::Init(arguments) => block_on(init::run(&config, &arguments, &mut io::stdout())),
        Command::Serve(arguments) => block_on(serve::run(&config, &arguments)),
        Command::Check => block_on(check::run(&config)),
        Command::Masks(command) => block_on(masks::run(&config, &command)),
        Command::Token(arguments) => token::run(&config, &arguments),
        Command::MoveStore(arguments) => block_on(move_store::run(&config, &arguments)),
        Command::RotateKey(arguments) => block_on(rotate_key::run(&config, &arguments)),
        Command::Manuals(arguments) => manuals::run(Arguments::command(), clients, &arguments),
        Command::Demo(arguments) => block_on(demo::run(&arguments)),
    };
    let closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result {
        Err(error) if !error.downcast_ref().is_some_and(closed_pipe) => {
            let _ = writeln!(io::stderr(), "error: {}", store::describe(&error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        // One core is left to the store, which every query waits for, and to long computations.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        runtime.worker_threads((cores - 1).max(1));
    }
    runtime.enable_all().build()?.block_on(work)
}
