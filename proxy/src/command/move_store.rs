//! `dq-proxy move-store`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use dq_api::audit::Verified;

use crate::audit;
use crate::config::{self, Config};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Arguments {
    /// The SQLite store. Afterwards every proxy refuses it, so that the log cannot fork
    #[arg(long, value_name = "FILE")]
    from: String,
}

pub async fn run(config_file: &Path, arguments: &Arguments) -> anyhow::Result<()> {
    let settings = Config::load(config_file)?.store;
    let target = Store::new(&settings);
    ensure!(
        !target.is_sqlite(),
        "first set store.url in {} to the empty PostgreSQL database, and do not run `init` on it",
        config_file.display()
    );
    let file = PathBuf::from(arguments.from.strip_prefix("sqlite:").unwrap_or(&arguments.from));
    let source = Store::new(&config::Store::on_sqlite(std::path::absolute(file)?));
    let exists =
        source.exists().await.with_context(|| format!("cannot open the store {source}"))?;
    ensure!(exists, "there is no store at {source}");
    let Verified { first_seq, head, .. } =
        audit::move_log(&source, &target, &settings.signing_key_file).await?;
    let mut out = io::stdout();
    writeln!(out, "verified records {first_seq} to {}, whose hash is {}", head.seq, head.hash)?;
    writeln!(out, "moved them and the mappings to {target}")?;
    Ok(writeln!(out, "closed {source}: no proxy will write to it again")?)
}
