//! `dqctl audit`.

mod callers;
mod export;
mod filter;
mod follow;
mod line;
mod list;
mod local_state;
mod notices;
mod position;
mod records;
mod show;
mod summary;
mod verify;

use clap::Subcommand;

use crate::output::CommandError;

/// What a proxy of release 0.1.0 may be too old for.
const NEW_OPTIONS: &str = "for --column, --error, --kind, --issuer, --unjudged and --oldest-first";

#[derive(Subcommand)]
pub enum Audit {
    /// List logged queries, newest first
    List(list::List),
    /// Show all that the log has of one query
    Show(show::Show),
    /// Count queries by caller, table, outcome and day
    Summary(summary::Summarize),
    /// Show who read most, and how that compares with their usual day
    Callers(callers::Callers),
    /// Stream the log for a spreadsheet, an archive or a SIEM
    Export(export::Export),
    /// Check on this machine that the log is whole
    Verify(verify::Verify),
}

impl Audit {
    pub async fn run(self) -> Result<(), CommandError> {
        match self {
            Self::List(list) => list.run().await,
            Self::Show(show) => show.run().await,
            Self::Summary(summary) => summary.run().await,
            Self::Callers(callers) => callers.run().await,
            Self::Export(export) => export.run().await,
            Self::Verify(verify) => verify.run().await,
        }
    }
}
