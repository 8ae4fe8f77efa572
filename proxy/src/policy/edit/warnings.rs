//! The part of a review that warns of an edit that may not do what its author expects.

use std::collections::HashSet;

use dq_api::mapping::{Effect, Mapping, Warning, WarningKind};

use super::{Effects, MAX_MAPPINGS_EXAMINED, examined};

const MAX_OTHER_BLOCKS_SHOWN: usize = 5;

impl<'a> Effects<'a> {
    pub(super) fn warnings(&self) -> Vec<Warning> {
        let unlikely = self.added.iter().filter_map(|it| it.who.likely_mistake());
        let mut warnings: Vec<_> =
            unlikely.map(|problem| WarningKind::UnlikelyName.because(problem)).collect();
        warnings.extend(self.dropped_twins.iter().map(|twin| {
            let lead = "the new mapping replaces this one, for the same callers and role";
            WarningKind::ReplacesTwin.because(format!("{lead}: {twin}"))
        }));
        warnings.extend(self.lifted_blocks.iter().map(|block| {
            WarningKind::LiftsBlock.because(format!("this lifts or shortens a block: {block}"))
        }));
        let ended_blocks = examined(&self.removed).filter(|old| {
            let is_replaced = || self.added.iter().any(|new| new.is_twin_of(old));
            old.effect == Effect::Block && (self.lifted_blocks.contains(old) || !is_replaced())
        });
        warnings.extend(ended_blocks.flat_map(|it| self.other_blocks(it)));
        warnings.extend(examined(&self.added).flat_map(|it| self.overriding(it)));
        warnings.extend(examined(&self.removed).filter_map(|it| self.still_granted(it)));
        warnings.extend(self.ties());
        if self.added.len().max(self.removed.len()) > MAX_MAPPINGS_EXAMINED {
            warnings.push(WarningKind::Incomplete.because(format!(
                "only the first {MAX_MAPPINGS_EXAMINED} added and removed mappings were compared \
                 with the others"
            )));
        }
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.message.clone()));
        warnings
    }

    /// The other mappings in force that apply to every caller of `mapping`.
    fn covering(&self, mapping: &Mapping) -> impl Iterator<Item = &'a Mapping> {
        self.after.iter().copied().filter(move |it| *it != mapping && it.who.covers(&mapping.who))
    }

    /// Warns of the mappings that keep `new` from making a difference.
    fn overriding(&self, new: &Mapping) -> impl Iterator<Item = Warning> {
        self.covering(new).filter_map(move |other| {
            let (kind, lead) = match (&new.effect, &other.effect) {
                (Effect::Block, Effect::Block) => {
                    (WarningKind::Redundant, "they are blocked anyway, by another block")
                }
                (_, Effect::Block) => (WarningKind::Blocked, "a block beats this mapping"),
                _ if new.effect.role() == other.effect.role() => {
                    (WarningKind::Redundant, "they have this role anyway, through a wider mapping")
                }
                _ => return None,
            };
            Some(kind.because(format!("{lead}: {other}")))
        })
    }

    fn still_granted(&self, old: &Mapping) -> Option<Warning> {
        let role = old.effect.role()?;
        let mut same_role = self.covering(old).filter(|it| it.effect.role() == Some(role));
        let other = same_role.find(|it| !self.added.contains(it))?;
        let lead = "they keep this role, through another mapping";
        Some(WarningKind::Redundant.because(format!("{lead}: {other}")))
    }

    /// Names the blocks that hold, or may hold, the callers of a block that is lifted.
    fn other_blocks(&self, lifted: &Mapping) -> Vec<Warning> {
        let added: HashSet<_> = self.added.iter().collect();
        let blocks = self.after.iter().filter(|it| it.effect == Effect::Block);
        let mut blocks: Vec<_> =
            blocks.filter(|it| it.who.may_overlap(&lifted.who) && !added.contains(it)).collect();
        // A person's subject and email often begin alike, so such a block is the likeliest one.
        let stem =
            |it: &Mapping| it.who.identity.parts().1.split('@').next().map(str::to_lowercase);
        blocks.sort_by_cached_key(|it| (!it.who.covers(&lifted.who), stem(it) != stem(lifted)));
        let shown = blocks.iter().take(MAX_OTHER_BLOCKS_SHOWN).map(|block| {
            let condition = if block.who.covers(&lifted.who) { "" } else { " if they match it" };
            format!("another block still holds them{condition}: {block}")
        });
        let more = blocks.len().saturating_sub(MAX_OTHER_BLOCKS_SHOWN);
        let more = (more > 0).then(|| {
            format!(
                "more blocks may hold them ({more}): an access check of their login shows which"
            )
        });
        shown.chain(more).map(|sentence| WarningKind::Blocked.because(sentence)).collect()
    }
}
