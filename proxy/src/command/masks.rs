//! `dq-proxy masks`.

use std::io::{self, Write};
use std::path::Path;

use dq_api::SourceName;

use crate::config::Config;
use crate::engines::masks::{Direction, MaskedSource};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print masks and hidden columns for each role, guessed from the columns' names and types
    Suggest {
        #[arg(long)]
        source: SourceName,
    },
    /// Print the SQL that puts a source's masks and hidden columns in force, for its owner to run
    Script {
        #[arg(long)]
        source: SourceName,
        /// Print the SQL that removes them instead. It keeps the key, so pseudonyms stay the same
        #[arg(long)]
        undo: bool,
    },
}

pub async fn run(config_file: &Path, command: &Command) -> anyhow::Result<()> {
    let config = Config::load(config_file)?;
    let text = match command {
        Command::Suggest { source } => {
            let roles = config.roles().filter(|it| it.source_name == source).map(|it| it.name);
            MaskedSource::of(&config, source)?.suggest(roles).await?
        }
        Command::Script { source, undo } => {
            let direction = if *undo { Direction::Undo } else { Direction::Apply };
            MaskedSource::of(&config, source)?.script(direction).await?
        }
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}
