//! Chooses a grant's priority, which decides where a query goes that names no source or role.

use std::collections::BTreeSet;

use dq_api::mapping::Mapping;
use dq_api::{Error, ErrorCode};

/// Whether the two mappings give different roles, and one caller may hold both.
pub fn are_rivals(this: &Mapping, that: &Mapping) -> bool {
    let roles = this.effect.role().zip(that.effect.role());
    roles.is_some_and(|(this, that)| this != that) && this.who.may_overlap(&that.who)
}

/// The priorities of a grant's rivals.
pub struct Rivals(BTreeSet<i32>);

impl Rivals {
    pub fn of<'a>(grant: &Mapping, in_force: impl Iterator<Item = &'a Mapping>) -> Self {
        let rivals = in_force.filter(|other| are_rivals(grant, other));
        Self(rivals.filter_map(|it| it.effect.priority()).collect())
    }

    /// The highest priority up to `usual` that loses to every rival. With it, the grant changes no
    /// choice that worked before, and leaves no tie when another mapping ends.
    pub fn below_all(&self, usual: i32) -> Result<i32, Error> {
        let below = self.0.first().map_or(Some(usual), |lowest| lowest.checked_sub(1));
        below.map(|it| it.min(usual)).ok_or_else(out_of_range)
    }

    /// The lowest priority from `usual` up that beats every rival.
    pub fn above_all(&self, usual: i32) -> Result<i32, Error> {
        let above = self.0.last().map_or(Some(usual), |highest| highest.checked_add(1));
        above.map(|it| it.max(usual)).ok_or_else(out_of_range)
    }

    /// The highest priority up to `usual` that no rival has.
    pub fn without_tie(&self, usual: i32) -> Result<i32, Error> {
        (i32::MIN..=usual).rev().find(|it| !self.0.contains(it)).ok_or_else(out_of_range)
    }
}

fn out_of_range() -> Error {
    ErrorCode::BadRequest
        .because("dq cannot choose a priority, since another mapping has the last possible one")
        .with_hint("give a priority, or change that mapping's")
}
