//! Turns a [`Caller`] into a [`Grant`], or into the right to manage, by one revision of the mappings.

mod change;
mod check;
mod grant;
mod matching;
mod permission;
mod refusal;

use std::collections::HashMap;
use std::sync::Arc;

use dq_api::mapping::{Effect, Mapping, Mappings};
use dq_api::{Error, IssuerName, Revision};
use jiff::Timestamp;

pub use self::grant::Grant;
use self::matching::{Key, Login};
pub use self::permission::{Admin, Auditor, Manager, Permission, Reader};
use crate::auth::Caller;
use crate::config::Config;

pub struct Policy {
    config: Arc<Config>,
    mappings: Mappings,
    /// Positions in `mappings`, so that the time to decide does not grow with their number.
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

    /// The mappings that may be about `login`, in their stored order.
    fn naming(&self, login: &impl Login) -> impl Iterator<Item = &Mapping> {
        let names = login.names();
        let of_issuer = self.positions.get(names.issuer);
        let found = Key::of_login(&names).filter_map(|key| of_issuer?.get(&key));
        let mut positions: Vec<usize> = found.flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().filter_map(|at| self.mappings.mappings.get(at))
    }

    /// Those of them that have not expired.
    fn candidates(&self, login: &impl Login) -> impl Iterator<Item = &Mapping> {
        let now = Timestamp::now();
        self.naming(login).filter(move |mapping| !mapping.has_expired(now))
    }

    fn block_of(&self, login: &impl Login) -> Option<&Mapping> {
        let mut blocks = self.candidates(login).filter(|mapping| mapping.effect == Effect::Block);
        blocks.find(|block| matching::may_be(&block.who, login))
    }

    fn refuse_if_blocked(&self, caller: &Caller) -> Result<(), Error> {
        self.block_of(caller).map_or(Ok(()), |block| Err(refusal::blocked(caller, block)))
    }
}
