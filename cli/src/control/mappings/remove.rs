//! `dqctl mappings remove`.

use clap::Args;
use dq_api::mapping::Edit;

use super::change::Options;
use super::who::Who;
use crate::output::CommandError;

#[derive(Args)]
pub struct Remove {
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Which {
    /// Only their mapping to this source
    #[arg(long)]
    source: Option<String>,
    /// Only their mapping to this role
    #[arg(long)]
    role: Option<String>,
    /// If several match, remove them all
    #[arg(long)]
    all: bool,
    /// Lift their block, and leave their roles as they are
    #[arg(long, conflicts_with_all = ["source", "role"])]
    unblock: bool,
}

impl Remove {
    pub async fn run(self) -> Result<(), CommandError> {
        let (who, Which { source, role, all, unblock }) = (self.who.selector()?, self.which);
        let edit = if unblock {
            Edit::Unblock { who, all }
        } else {
            Edit::Remove { who, source: source.map(Into::into), role: role.map(Into::into), all }
        };
        self.options.run(edit, false).await
    }
}
