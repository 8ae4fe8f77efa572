//! `dqctl mappings apply`.

use std::path::PathBuf;

use clap::Args;

use super::change::{Options, Safeguards};
use super::file;
use crate::output::CommandError;

#[derive(Args)]
#[command(after_help = "\
Mappings that the file lacks are removed. If it names a `revision`, as an export does, and would
undo an edit made since, nothing is changed. --if-revision takes the place of the file's revision.")]
pub struct Apply {
    /// A file as `export` prints it, or - for standard input
    file: PathBuf,
    /// Allow the file to lift, narrow or shorten a block
    #[arg(long)]
    unblock: bool,
    #[command(flatten)]
    options: Options,
}

impl Apply {
    pub async fn run(self) -> Result<(), CommandError> {
        let (base_revision, mappings) = file::read(&self.file)?;
        let safeguards = Safeguards { unblock: self.unblock, base_revision };
        self.options.change(safeguards, |_| Ok(mappings.clone())).await.map(drop)
    }
}
