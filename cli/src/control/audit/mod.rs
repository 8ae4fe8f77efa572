//! `dqctl audit`.

mod filter;
mod line;
mod list;

use clap::Subcommand;

use crate::output::Failure;

#[derive(Subcommand)]
pub enum Audit {
    /// List logged queries, newest first
    List(list::List),
}

impl Audit {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::List(list) => list.run().await,
        }
    }
}
