//! The part of a review that says which role is the default after an edit, and who has none.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;

use dq_api::mapping::{Mapping, Warning, WarningKind};

use super::priority::are_rivals;
use super::{Effects, examined};

/// Each of these is compared with every other mapping.
const MAX_RIVALS_EXAMINED: usize = 5;

impl<'a> Effects<'a> {
    pub(super) fn defaults(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for grant in examined(&self.added) {
            let role = &grant.effect;
            if let Some(winner) = self.rival(grant, Ordering::Greater) {
                let (callers, flags) = (callers_of_both(grant, winner), flags(grant, winner));
                sentences.push(format!(
                    "the default is {} for {callers}; they choose {role} with `{flags}`",
                    winner.effect
                ));
            }
            // A loser that is new too gets the sentence above.
            if let Some(loser) = self.rival(grant, Ordering::Less)
                && !self.added.contains(&loser)
            {
                let callers = callers_of_both(grant, loser);
                sentences
                    .push(format!("the default is {role} for {callers}, not {}", loser.effect));
            }
        }
        for old in examined(&self.removed) {
            let next = best_for_all(old, self.after.iter().copied()).filter(|next| {
                are_rivals(old, next)
                    && next.effect.priority() < old.effect.priority()
                    && !self.added.contains(next)
                    && tie_without(old, self.after.iter().copied()).is_none()
            });
            sentences.extend(
                next.map(|next| format!("the default for {} is now {}", old.who, next.effect)),
            );
        }
        sentences
    }

    pub(super) fn ties(&self) -> Vec<Warning> {
        let mut sentences = Vec::new();
        for grant in examined(&self.added) {
            sentences.extend(self.rival(grant, Ordering::Equal).map(|it| describe_tie(grant, it)));
            let outlasting = self.after.iter().copied().filter(|it| !grant.lasts_as_long_as(it));
            sentences.extend(tie_without(grant, outlasting).map(|(this, that)| {
                format!("when the mapping for {} expires, {}", grant.who, describe_tie(this, that))
            }));
        }
        for old in examined(&self.removed) {
            let tie = tie_without(old, self.after.iter().copied());
            sentences.extend(tie.map(|(this, that)| describe_tie(this, that)));
        }
        sentences.into_iter().map(|sentence| WarningKind::Tie.because(sentence)).collect()
    }

    /// The rival that matters most among those whose priority is greater than, equal to or less
    /// than that of `grant`. A rival that all the grant's callers have comes first.
    fn rival(&self, grant: &Mapping, order: Ordering) -> Option<&'a Mapping> {
        grant.effect.role()?;
        let best = best_for_all(grant, self.after.iter().copied())?;
        if are_rivals(grant, best) && best.effect.priority() > grant.effect.priority() {
            return (order == Ordering::Greater).then_some(best);
        }
        let rivals = self.after.iter().copied().filter(|it| {
            it.effect.priority().cmp(&best.effect.priority()) == order && are_rivals(grant, it)
        });
        let mut rivals: Vec<_> = rivals.collect();
        rivals.sort_by_cached_key(|it| Reverse((it.who.covers(&grant.who), it.effect.priority())));
        rivals.into_iter().take(MAX_RIVALS_EXAMINED).find(|rival| match order {
            Ordering::Greater => self.wins_for_callers_of(rival, rival),
            Ordering::Less => !are_rivals(grant, best) && self.wins_for_callers_of(best, rival),
            Ordering::Equal => true,
        })
    }

    /// Whether `winner` beats every other role that all the callers of `rival` have.
    fn wins_for_callers_of(&self, winner: &Mapping, rival: &Mapping) -> bool {
        let others =
            self.after.iter().copied().filter(|it| it.effect.role() != winner.effect.role());
        best_for_all(rival, others).is_none_or(|it| it.effect.priority() < winner.effect.priority())
    }
}

/// The grant of highest priority that every caller of `mapping` has.
fn best_for_all<'a>(
    mapping: &Mapping,
    others: impl Iterator<Item = &'a Mapping>,
) -> Option<&'a Mapping> {
    let grants = others.filter(|it| it.effect.role().is_some() && it.who.covers(&mapping.who));
    grants.max_by_key(|it| it.effect.priority())
}

/// Two rivals of equal priority that `ending` has been deciding between, for some of its callers.
fn tie_without<'a>(
    ending: &Mapping,
    remaining: impl Iterator<Item = &'a Mapping> + Clone,
) -> Option<(&'a Mapping, &'a Mapping)> {
    let floor = best_for_all(ending, remaining.clone()).and_then(|it| it.effect.priority());
    let exposed = floor.unwrap_or(i32::MIN)..ending.effect.priority()?;
    let mut grants: Vec<_> = remaining
        .filter(|it| it.effect.priority().is_some_and(|priority| exposed.contains(&priority)))
        .filter(|it| it.who.may_overlap(&ending.who))
        .collect();
    grants.sort_by_cached_key(|it| {
        let (kind, name) = it.who.identity.parts();
        (Reverse(it.effect.priority()), kind, name.to_lowercase())
    });
    grants.chunk_by(|this, that| this.effect.priority() == that.effect.priority()).find_map(
        |tied| {
            // Comparing every pair would be too slow. Rivals for one subject or email are neighbours,
            // and any other rivalry shows between the first mappings of each kind and role.
            let mut seen = HashSet::new();
            let firsts =
                tied.iter().filter(|it| seen.insert((it.who.identity.parts().0, it.effect.role())));
            let firsts: Vec<_> = firsts.collect();
            let across =
                firsts.iter().flat_map(|this| firsts.iter().map(move |that| (*this, *that)));
            let mut pairs = tied.iter().zip(&tied[1..]).chain(across);
            pairs.find(|(this, that)| are_rivals(this, that)).map(|(this, that)| (*this, *that))
        },
    )
}

fn describe_tie(this: &Mapping, that: &Mapping) -> String {
    // A fixed order makes both sides of a tie give the same sentence, which is then shown once.
    let (this, that) =
        if this.effect.role() < that.effect.role() { (this, that) } else { (that, this) };
    let flag = if is_of_one_source(this, that) { "--role" } else { "--source" };
    format!(
        "{} ties with {} for {}, so they must give `{flag}` unless one has a higher priority",
        this.effect,
        that.effect,
        callers_of_both(this, that)
    )
}

fn callers_of_both(this: &Mapping, that: &Mapping) -> String {
    match (that.who.covers(&this.who), this.who.covers(&that.who)) {
        (true, _) => this.who.to_string(),
        (_, true) => that.who.to_string(),
        _ => format!("anyone who matches both {} and {}", this.who, that.who),
    }
}

fn is_of_one_source(this: &Mapping, that: &Mapping) -> bool {
    let sources = [this, that].map(|it| it.effect.role().map(|(source, _)| source));
    sources[0] == sources[1]
}

/// The options with which a caller gets the role of `grant` in place of that of `default`.
fn flags(grant: &Mapping, default: &Mapping) -> String {
    match grant.effect.role() {
        Some((_, role)) if is_of_one_source(grant, default) => format!("--role {role}"),
        Some((source, role)) => format!("--source {source} --role {role}"),
        None => String::new(),
    }
}
