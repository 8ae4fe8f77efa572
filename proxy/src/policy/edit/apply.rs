//! Turns an edit into the new list of mappings.
//!
//! One rule holds for every edit: a new grant replaces its twins, which are the mappings that give
//! the same callers the same role. If they stayed, the new grant's expiry would not end the access.

use std::collections::{HashMap, HashSet};

use dq_api::mapping::{Edit, Effect, Mapping, NewGrant, with_list};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;

use super::priority::Rivals;
use super::select::Selection;
use crate::policy::{Policy, names};

pub struct Applied {
    pub mappings: Vec<Mapping>,
    /// The mappings that a twin replaced although the edit did not ask for that.
    pub dropped_twins: Vec<Mapping>,
}

impl From<Vec<Mapping>> for Applied {
    fn from(mappings: Vec<Mapping>) -> Self {
        Self { mappings, dropped_twins: Vec::new() }
    }
}

impl Policy {
    pub(super) fn apply(&self, edit: &Edit, now: Timestamp) -> Result<Applied, Error> {
        let stored = &self.mappings.mappings;
        match edit {
            Edit::Add(grant) => self.add(grant, now),
            Edit::Block { who, expires_at, note } => {
                let mut new = Mapping::new(who.clone(), Effect::Block, *expires_at, note.clone());
                let twin = stored.iter().find(|it| it.is_twin_of(&new) && !it.has_expired(now));
                new.note = new.note.or_else(|| twin?.note.clone());
                Ok(replacing_twins(stored, new).into())
            }
            Edit::Change { from, to, default } => self.change(from, to, *default, now),
            Edit::Remove { who, source, role, all } => {
                let selection = Selection::Grants { source: source.as_ref(), role: role.as_ref() };
                Ok(without(stored, selection.choose(who, *all, stored)?).into())
            }
            Edit::Unblock { who, all } => {
                Ok(without(stored, Selection::Blocks.choose(who, *all, stored)?).into())
            }
            Edit::RemoveExactly(old) if stored.contains(old) => Ok(without(stored, [old]).into()),
            Edit::RemoveExactly(old) => Err(not_stored(old, stored)),
            Edit::ReplaceAll(mappings) => replace_all(stored, mappings),
        }
    }

    fn add(&self, grant: &NewGrant, now: Timestamp) -> Result<Applied, Error> {
        let stored = &self.mappings.mappings;
        let effect = |priority| Effect::Grant {
            source: grant.source.clone(),
            role: grant.role.clone(),
            priority,
        };
        let mut new =
            Mapping::new(grant.who.clone(), effect(0), grant.expires_at, grant.note.clone());
        let twins: Vec<_> =
            stored.iter().filter(|it| it.is_twin_of(&new) && !it.has_expired(now)).collect();
        let kept = twins.iter().filter_map(|it| it.effect.priority()).max();
        let rivals = Rivals::of(&new, stored.iter().filter(|it| self.is_in_force(it, now)));
        new.effect = effect(match (grant.priority, grant.default) {
            (Some(_), true) => {
                return Err(ErrorCode::BadRequest
                    .because("give a priority or make the role the default, but not both"));
            }
            (Some(priority), false) => priority,
            (None, true) => rivals.above_all(kept.unwrap_or_default())?,
            (None, false) => kept.map_or_else(|| rivals.below_all(0), Ok)?,
        });
        new.note = new.note.or_else(|| twins.first()?.note.clone());

        let differing: Vec<_> = twins.into_iter().filter(|it| !has_terms_of(it, &new)).collect();
        if !differing.is_empty() && !grant.replace {
            let lead = "nothing was changed, since they already have this role on other terms";
            return Err(ErrorCode::Conflict
                .because(with_list(lead, differing))
                .with_hint("to change the terms, add --replace"));
        }
        let dropped_twins = differing.into_iter().cloned().collect();
        Ok(Applied { mappings: replacing_twins(stored, new), dropped_twins })
    }

    fn change(
        &self,
        from: &Mapping,
        to: &Mapping,
        make_default: bool,
        now: Timestamp,
    ) -> Result<Applied, Error> {
        let stored = &self.mappings.mappings;
        if !stored.contains(from) {
            let is_done = stored.contains(to) && !make_default;
            return if is_done { Ok(stored.clone().into()) } else { Err(not_stored(from, stored)) };
        }
        let others = stored.iter().filter(|it| *it != from);
        let rivals = Rivals::of(to, others.clone().filter(|it| self.is_in_force(it, now)));
        let mut new = to.clone();
        if let Effect::Grant { priority, .. } = &mut new.effect {
            let is_revived = !self.is_in_force(from, now) && self.is_in_force(to, now);
            let reaches_new_callers = is_revived || !from.who.covers(&to.who);
            let is_untouched = from.effect.priority().unwrap_or_default() == *priority;
            // Only an admin's choice makes a priority positive, so such a mapping stays in front.
            if make_default {
                *priority = rivals.above_all(*priority)?;
            } else if is_untouched && reaches_new_callers && *priority <= 0 {
                *priority = rivals.below_all(*priority)?;
            } else if is_untouched && (reaches_new_callers || from.effect != to.effect) {
                *priority = rivals.without_tie(*priority)?;
            }
        }
        if new == *from {
            return Ok(stored.clone().into());
        }
        let twins: Vec<_> = others.filter(|it| it.is_twin_of(&new)).collect();
        let mut mappings = without(stored, twins.iter().copied());
        mappings.iter_mut().filter(|it| *it == from).for_each(|it| it.clone_from(&new));
        let dropped = twins.into_iter().filter(|it| !it.has_expired(now) && **it != new);
        Ok(Applied { mappings, dropped_twins: dropped.cloned().collect() })
    }
}

/// In a whole set, the last of several twin grants replaces the others, as if they were added in
/// order. The result depends only on the list, so sending it again changes nothing. Twins that are
/// all stored already stay, since earlier releases allowed them. So do twin blocks, since dropping
/// one could let someone in.
fn replace_all(stored: &[Mapping], listed: &[Mapping]) -> Result<Applied, Error> {
    let mut seen = HashSet::new();
    if let Some(duplicate) = listed.iter().find(|mapping| !seen.insert(*mapping)) {
        return Err(names::invalid(duplicate, "is listed twice"));
    }
    let stored: HashSet<_> = stored.iter().collect();
    let mut twins: HashMap<_, Vec<&Mapping>> = HashMap::new();
    for grant in listed.iter().filter(|it| it.effect != Effect::Block) {
        twins.entry(grant.twin_key()).or_default().push(grant);
    }
    let with_new = twins.into_values().filter(|twins| twins.iter().any(|it| !stored.contains(it)));
    let dropped: HashSet<_> = with_new.flat_map(|twins| twins.into_iter().rev().skip(1)).collect();
    let (dropped_twins, mappings) = listed.iter().cloned().partition(|it| dropped.contains(it));
    Ok(Applied { mappings, dropped_twins })
}

fn has_terms_of(old: &Mapping, new: &Mapping) -> bool {
    (&old.effect, old.expires_at, &old.note) == (&new.effect, new.expires_at, &new.note)
}

/// Puts `new` in the place of its twins. A twin with the same terms is kept in its own spelling.
fn replacing_twins(stored: &[Mapping], new: Mapping) -> Vec<Mapping> {
    let twins: Vec<_> = stored.iter().filter(|it| it.is_twin_of(&new)).collect();
    let place = stored.iter().position(|it| twins.contains(&it)).unwrap_or(stored.len());
    let same = twins.iter().copied().find(|it| has_terms_of(it, &new)).cloned();
    let mut mappings = without(stored, twins);
    mappings.insert(place, same.unwrap_or(new));
    mappings
}

fn without<'a>(stored: &[Mapping], removed: impl IntoIterator<Item = &'a Mapping>) -> Vec<Mapping> {
    let removed: HashSet<_> = removed.into_iter().collect();
    stored.iter().filter(|it| !removed.contains(it)).cloned().collect()
}

fn not_stored(old: &Mapping, stored: &[Mapping]) -> Error {
    match stored.iter().find(|it| it.is_twin_of(old)) {
        Some(newer) => ErrorCode::Conflict
            .because(with_list("nothing was changed, since that mapping now reads", [newer])),
        None => ErrorCode::NotFound.because(with_list("that mapping is gone", [old])),
    }
}
