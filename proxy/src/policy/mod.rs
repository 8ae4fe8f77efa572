//! Decides what a [`Caller`] may do: a [`Grant`] allows queries, and a [`Manager`] allows
//! administering, auditing, approving or revealing.

mod check;
mod edit;
mod grant;
mod holders;
mod matching;
mod names;
mod near_misses;
mod permission;
mod refusal;
mod requests;
mod reveal;
mod simulated;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use dq_api::mapping::{Effect, Mapping, Mappings};
use dq_api::{Error, IssuerName, Revision};
use jiff::Timestamp;

pub use self::edit::Plan;
pub use self::grant::Grant;
use self::matching::{Key, Principal};
pub use self::permission::{
    Admin, Approver, Auditor, ConsoleUser, Manager, Permission, Reader, ReadsMappings, Revealer,
};
pub use self::requests::{Approval, check_open};
pub use self::reveal::RevealGrant;
use crate::auth::Caller;
use crate::config::Config;

/// One configuration and one revision of the mappings. It never changes, and does no I/O.
pub struct Policy {
    config: Arc<Config>,
    mappings: Mappings,
    /// An index into `mappings`, so that a decision takes no longer as mappings are added.
    positions: HashMap<IssuerName, HashMap<Key, Vec<usize>>>,
}

impl Policy {
    pub fn new(config: Arc<Config>, mappings: Mappings) -> Self {
        let mut positions: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        for (at, mapping) in mappings.mappings.iter().enumerate() {
            let of_issuer = positions.entry(mapping.who.issuer.clone()).or_default();
            for key in Key::of_mapping(mapping) {
                of_issuer.entry(key).or_default().push(at);
            }
        }
        Self { config, mappings, positions }
    }

    pub fn revision(&self) -> Revision {
        self.mappings.revision
    }

    pub fn mappings(&self) -> &Mappings {
        &self.mappings
    }

    /// The policy that the same configuration gives with other mappings.
    pub fn with_mappings(&self, mappings: Mappings) -> Self {
        Self::new(Arc::clone(&self.config), mappings)
    }

    /// The mappings that the index finds for `principal`, in their stored order. They include every
    /// mapping that matches, and may include some that do not.
    fn lookup(&self, principal: &impl Principal) -> impl Iterator<Item = &Mapping> {
        let identifiers = principal.identifiers();
        let of_issuer = self.positions.get(identifiers.issuer);
        let found = Key::of_principal(&identifiers).filter_map(|key| of_issuer?.get(&key));
        let mut positions: Vec<usize> = found.flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().filter_map(|at| self.mappings.mappings.get(at))
    }

    /// The mappings from [`Self::lookup`] that have not expired.
    fn unexpired(&self, principal: &impl Principal) -> impl Iterator<Item = &Mapping> {
        let now = Timestamp::now();
        self.lookup(principal).filter(move |mapping| !mapping.has_expired(now))
    }

    /// Whether `mapping` has not expired, and all that it names is in the configuration.
    fn is_in_force(&self, mapping: &Mapping, now: Timestamp) -> bool {
        let role = mapping.effect.role();
        !mapping.has_expired(now)
            && self.config.issuer(&mapping.who.issuer).is_some()
            && role.is_none_or(|(source, role)| self.config.role(source, role).is_some())
    }

    fn block_of(&self, principal: &impl Principal) -> Option<&Mapping> {
        let mut blocks =
            self.unexpired(principal).filter(|mapping| mapping.effect == Effect::Block);
        blocks.find(|block| matching::may_match(&block.who, principal))
    }

    fn refuse_if_blocked(&self, caller: &Caller) -> Result<(), Error> {
        self.block_of(caller).map_or(Ok(()), |block| Err(refusal::blocked(caller, block)))
    }
}
