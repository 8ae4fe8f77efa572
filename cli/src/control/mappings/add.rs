//! `dqctl mappings add` and `block`.

use std::collections::BTreeMap;

use clap::Args;
use dq_api::mapping::{Effect, Mapping, parse_expiry};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;

use super::change::{Options, Safeguards};
use super::show;
use super::who::Who;
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    who: Who,
    /// The source that they may query
    #[arg(long)]
    source: String,
    /// The role that they get there
    #[arg(long)]
    role: String,
    /// Of a caller's roles in a source, the one with the highest is the default
    #[arg(long, value_name = "N", default_value_t, allow_negative_numbers = true)]
    priority: i32,
    #[command(flatten)]
    terms: Terms,
    /// If they already have this role on other terms, change the terms
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct Block {
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    terms: Terms,
    /// Allow this to shorten a block that they are already under
    #[arg(long)]
    unblock: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Terms {
    /// When it ends: after a time (8h, 30d), at the start of a date in UTC, or at a timestamp
    #[arg(long, value_name = "TIME", value_parser = parse_expiry)]
    expires: Option<Timestamp>,
    /// Why, for whoever reads the mappings later
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Add {
    pub async fn run(self) -> Result<(), CommandError> {
        let effect = Effect::Grant {
            source: self.source.into(),
            role: self.role.into(),
            priority: self.priority,
        };
        let new = self.terms.mapping(self.who, effect)?;
        let decide = |before: &[Mapping]| {
            let (new, now) = (keeping_note(&new, before), Timestamp::now());
            let conflicts = |old: &&Mapping| {
                old.is_variant_of(&new) && !old.has_expired(now) && !has_terms_of(old, &new)
            };
            let variants: Vec<&Mapping> = before.iter().filter(conflicts).collect();
            if variants.is_empty() || self.replace {
                return Ok(replacing_variants(new, before));
            }
            Err(ErrorCode::Conflict
                .because(show::with_list(
                    "nothing was changed, since they already have this role on other terms",
                    variants,
                ))
                .with_hint("to change the terms, add --replace"))
        };
        let after = self.options.change(Safeguards::default(), decide).await?;
        after.iter().filter_map(|other| caveat(&new, other)).for_each(|caveat| notice(&caveat));
        Ok(())
    }
}

impl Block {
    pub async fn run(self) -> Result<(), CommandError> {
        let new = self.terms.mapping(self.who, Effect::Block)?;
        let decide =
            |before: &[Mapping]| Ok(replacing_variants(keeping_note(&new, before), before));
        self.options
            .change(Safeguards { unblock: self.unblock, base_revision: None }, decide)
            .await
            .map(drop)
    }
}

impl Terms {
    fn mapping(self, who: Who, effect: Effect) -> Result<Mapping, Error> {
        Ok(Mapping {
            who: who.selector()?,
            effect,
            expires_at: self.expires,
            note: self.note,
            unknown_fields: BTreeMap::new(),
        })
    }
}

fn has_terms_of(old: &Mapping, new: &Mapping) -> bool {
    (&old.effect, old.expires_at, &old.note) == (&new.effect, new.expires_at, &new.note)
}

/// If `new` has no note, copies the note of the mapping in force that it replaces.
fn keeping_note(new: &Mapping, before: &[Mapping]) -> Mapping {
    let variant =
        || before.iter().find(|old| old.is_variant_of(new) && !old.has_expired(Timestamp::now()));
    Mapping { note: new.note.clone().or_else(|| variant()?.note.clone()), ..new.clone() }
}

fn replacing_variants(new: Mapping, before: &[Mapping]) -> Vec<Mapping> {
    let same = before.iter().find(|old| old.is_variant_of(&new) && has_terms_of(old, &new));
    let place = before.iter().position(|old| old.is_variant_of(&new)).unwrap_or(before.len());
    let mut after: Vec<Mapping> =
        before.iter().filter(|old| !old.is_variant_of(&new)).cloned().collect();
    after.insert(place, same.cloned().unwrap_or(new));
    after
}

/// A warning if `other` keeps the grant `new` from having the effect that the admin may expect.
fn caveat(new: &Mapping, other: &Mapping) -> Option<String> {
    if !other.who.covers(&new.who)
        || other.is_variant_of(new)
        || other.has_expired(Timestamp::now())
    {
        return None;
    }
    match (&new.effect, &other.effect) {
        (_, Effect::Block) => Some(format!("a block beats this mapping: {other}")),
        _ if new.effect.role() == other.effect.role() => {
            Some(format!("they have this role anyway, through a wider mapping: {other}"))
        }
        (
            Effect::Grant { source, priority, .. },
            Effect::Grant { source: its_source, priority: its_priority, .. },
        ) => ((source, priority) == (its_source, its_priority)).then(|| {
            format!(
                "it ties with {}, so they must give --role unless one has a higher --priority",
                other.effect
            )
        }),
        _ => None,
    }
}
