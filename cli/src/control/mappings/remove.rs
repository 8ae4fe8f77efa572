//! `dqctl mappings remove`.

use std::collections::HashSet;

use clap::Args;
use dq_api::mapping::{Mapping, Selector};
use dq_api::text::nearest;
use dq_api::{Error, ErrorCode};

use super::change::{Options, Safeguards};
use super::show;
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
        let (who, which) = (self.who.selector()?, self.which);
        let decide = |before: &[Mapping]| {
            let chosen: HashSet<&Mapping> = which.choose(&who, before)?.into_iter().collect();
            Ok(before.iter().filter(|it| !chosen.contains(it)).cloned().collect())
        };
        self.options
            .change(Safeguards { unblock: which.unblock, base_revision: None }, decide)
            .await
            .map(drop)
    }
}

impl Which {
    fn choose<'a>(
        &self,
        who: &Selector,
        mappings: &'a [Mapping],
    ) -> Result<Vec<&'a Mapping>, Error> {
        let found: Vec<&Mapping> =
            mappings.iter().filter(|it| who.covers(&it.who) && self.fits(it)).collect();
        // No option means "without claims", so an exact match is preferred when the mapping is
        // fully specified.
        let in_full = self.unblock || (self.source.is_some() && self.role.is_some());
        let exact: Vec<&Mapping> =
            found.iter().copied().filter(|it| in_full && it.who.is_equivalent_to(who)).collect();
        match (found.len(), exact.len()) {
            (0, _) => Err(self.not_found(who, mappings)),
            (1, _) => Ok(found),
            _ if self.all => Ok(found),
            (_, 1) => Ok(exact),
            (several, _) => Err(ErrorCode::Ambiguous
                .because(show::with_list(
                    &format!("nothing was removed, since {several} mappings match"),
                    found,
                ))
                .with_hint("choose one with --source, --role or --claim, or add --all")),
        }
    }

    fn fits(&self, mapping: &Mapping) -> bool {
        let is = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|it| it == name);
        mapping.effect.role().map_or(self.unblock, |(source, role)| {
            !self.unblock && is(&self.source, source.as_str()) && is(&self.role, role.as_str())
        })
    }

    fn not_found(&self, who: &Selector, mappings: &[Mapping]) -> Error {
        let theirs: Vec<&Mapping> =
            mappings.iter().filter(|it| it.who.has_identity_of(who)).collect();
        if theirs.is_empty() {
            let names = mappings.iter().map(|it| it.who.identity.parts().1);
            let near = nearest(who.identity.parts().1, names);
            let near = near
                .first()
                .and_then(|near| mappings.iter().find(|it| it.who.identity.parts().1 == *near));
            return ErrorCode::NotFound.because(format!("there is no mapping for {who}")).with_hint(match near {
                Some(near) => format!("did you mean {}?", near.who),
                None => "they may have access through another name, such as a group: `dqctl mappings block` ends that too".into(),
            });
        }
        let only_blocks = !self.unblock && theirs.iter().all(|it| it.effect.role().is_none());
        let kind = if self.unblock { "block" } else { "grant" };
        let error = ErrorCode::NotFound
            .because(show::with_list(&format!("no {kind} matches, and they have only"), theirs));
        if only_blocks { error.with_hint("to lift a block, add --unblock") } else { error }
    }
}
