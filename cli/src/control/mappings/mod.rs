//! `dqctl mappings`.

mod add;
mod apply;
mod change;
mod check;
mod file;
mod read;
mod remove;
mod show;
mod stale;
mod unknown_fields;
mod unused;
mod who;
mod who_can;

use clap::Subcommand;

use crate::output::CommandError;

pub use self::read::current;

#[derive(Subcommand)]
pub enum Mappings {
    /// List the mappings, and mark those that have no effect
    List(read::List),
    /// Print the mappings as TOML, for version control and `apply`
    Export(read::Export),
    /// Show who changed what and when, newest first
    History(read::ShowHistory),
    /// Show what a login would get, and through which mapping
    Test(check::Test),
    /// List the grants through which no query has come. For auditors
    Unused(unused::Unused),
    /// Show the roles that can read a table or a column, and the mappings that give them
    WhoCan(who_can::ShowWhoCan),
    /// Give a subject, an email or a group a role
    Add(add::Add),
    /// Take a role away, or lift a block
    Remove(remove::Remove),
    /// Refuse a subject, an email or a group everything, whatever else is mapped to them
    Block(add::Block),
    /// Make the mappings those of a TOML file
    Apply(apply::Apply),
}

impl Mappings {
    pub async fn run(self) -> Result<(), CommandError> {
        match self {
            Self::List(list) => list.run().await,
            Self::Export(export) => export.run().await,
            Self::History(history) => history.run().await,
            Self::Test(test) => test.run().await,
            Self::Unused(unused) => unused.run().await,
            Self::WhoCan(who_can) => who_can.run().await,
            Self::Add(add) => add.run().await,
            Self::Remove(remove) => remove.run().await,
            Self::Block(block) => block.run().await,
            Self::Apply(apply) => apply.run().await,
        }
    }
}
