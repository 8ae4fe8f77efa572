//! The operator's log, on standard error. The audit log is another thing, and lives in the store.

use std::io::{self, IsTerminal};

use anyhow::Context;
use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Arguments {
    /// Which lines to log: a level such as `debug`, or directives such as `warn,dq_proxy=info`
    #[arg(long, env = "DQ_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
    /// How to write them
    #[arg(long, env = "DQ_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Arguments {
    pub fn warnings_only() -> Self {
        Self { log: "warn".into(), log_format: Format::Text }
    }

    pub fn start(&self) -> anyhow::Result<()> {
        // The driver would log statements and the server's notices, which can quote rows.
        let filter =
            EnvFilter::try_new(&self.log).context("--log")?.add_directive("sqlx=off".parse()?);
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            .with_target(false);
        match self.log_format {
            Format::Text => logger.with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => logger.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
