//! Turns a [`Caller`] into a [`Grant`], or into the right to manage, by one revision of the mappings.

mod change;
mod duty;
mod grant;
mod matching;
mod refusal;

use std::collections::HashMap;
use std::sync::Arc;

use dq_api::mapping::{Effect, Mapping, Mappings};
use dq_api::{Error, IssuerName, Revision};
use jiff::Timestamp;

pub use self::duty::{Admin, Auditor, Duty, Manager, Reader};
pub use self::grant::Grant;
use self::matching::Key;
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

    /// The mappings in force that may be about `caller`, in their stored order.
    fn candidates(&self, caller: &Caller) -> impl Iterator<Item = &Mapping> {
        let of_issuer = self.positions.get(caller.issuer());
        let found = Key::of_caller(caller).filter_map(|key| of_issuer?.get(&key));
        let mut positions: Vec<usize> = found.flatten().copied().collect();
        positions.sort_unstable();
        positions.dedup();
        let now = Timestamp::now();
        let mappings = positions.into_iter().filter_map(|at| self.mappings.mappings.get(at));
        mappings.filter(move |mapping| !mapping.has_expired(now))
    }

    fn refuse_if_blocked(&self, caller: &Caller) -> Result<(), Error> {
        let mut blocks = self.candidates(caller).filter(|mapping| mapping.effect == Effect::Block);
        match blocks.find(|block| matching::may_be(&block.who, caller)) {
            Some(block) => Err(refusal::blocked(caller, block)),
            None => Ok(()),
        }
    }
}
