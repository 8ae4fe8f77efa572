//! The operator's log, on standard error. It is separate from the audit log, which is in the store.

use std::io::{self, IsTerminal};

use anyhow::Context;
use clap::ValueEnum;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer};

use crate::telemetry::{SPANS, Telemetry};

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

    pub fn start(&self, telemetry: &Telemetry) -> anyhow::Result<()> {
        let filter = EnvFilter::try_new(format!("{},{SPANS}=off", self.log));
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        let mut layers = vec![lines.with_filter(filter.context("--log")?).boxed()];
        let span_layer = telemetry.span_layer();
        let exports_spans = span_layer.is_some();
        layers.extend(span_layer.map(Layer::boxed));
        // sqlx would log statements and the server's notices, which can quote rows. It is filtered
        // out globally: with a per-layer filter, sqlx's check of whether logging is enabled would
        // make `tracing` drop the thread's next line. Spans are filtered here too, because
        // `tracing` builds a span even if every layer's own filter rejects it.
        let wanted = filter_fn(move |it| {
            !it.target().starts_with("sqlx") && (exports_spans || it.target() != SPANS)
        });
        tracing_subscriber::registry().with(layers).with(wanted).init();
        Ok(())
    }
}
