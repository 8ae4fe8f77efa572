//! Validates a proposed change to the mappings.

use std::collections::HashSet;

use dq_api::mapping::{Difference, Effect, Mapping, Mappings};
use dq_api::text::{nearest, shorten};
use dq_api::{Error, ErrorCode, Revision};
use jiff::Timestamp;

use super::{Manager, Policy, matching};
use crate::config::Config;

const MAX_NAME_SHOWN: usize = 100;

impl Policy {
    pub fn conflict(&self, decided_on: Revision) -> Error {
        self.revision().conflict(decided_on)
    }
}

impl<D> Manager<D> {
    /// Validates `proposed`, and returns what it would change. Only added mappings are checked
    /// against the configuration, so that an old mapping whose role was removed does not prevent
    /// other edits.
    pub fn review(&self, proposed: &Mappings) -> Result<Difference, Error> {
        let policy = self.policy();
        if proposed.revision != policy.revision() {
            return Err(policy.conflict(proposed.revision));
        }
        let mut seen = HashSet::new();
        if let Some(duplicate) = proposed.mappings.iter().find(|mapping| !seen.insert(*mapping)) {
            return Err(invalid(duplicate, "is listed twice"));
        }
        let difference = Difference::between(&policy.mappings.mappings, &proposed.mappings);
        for mapping in &difference.added {
            check_names(&policy.config, mapping)?;
            if mapping.is_block_at(Timestamp::now())
                && matching::may_match(&mapping.who, self.caller())
            {
                return Err(invalid(
                    mapping,
                    "would block you, and admins cannot block themselves",
                )
                .with_hint("ask another admin"));
            }
        }
        Ok(difference)
    }
}

fn check_names(config: &Config, mapping: &Mapping) -> Result<(), Error> {
    let issuers = config.issuers.iter().map(|issuer| issuer.name.as_str());
    check_name(mapping, "issuer", mapping.who.issuer.as_str(), issuers)?;
    if let Effect::Grant { source, role, .. } = &mapping.effect {
        check_name(
            mapping,
            "source",
            source.as_str(),
            config.sources.keys().map(|it| it.as_str()),
        )?;
        let roles = config.sources.get(source).into_iter().flat_map(|source| source.roles.keys());
        check_name(mapping, "role", role.as_str(), roles.map(|it| it.as_str()))?;
    }
    Ok(())
}

fn check_name<'a>(
    mapping: &Mapping,
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Result<(), Error> {
    let known: Vec<&str> = known.collect();
    if known.contains(&name) {
        return Ok(());
    }
    let problem = format!("names an unknown {kind}, `{}`", shorten(name, MAX_NAME_SHOWN));
    Err(invalid(mapping, &problem).with_hint(suggest(kind, name, &known)))
}

pub(super) fn suggest(kind: &str, name: &str, known: &[&str]) -> String {
    match (nearest(name, known.iter().copied()).first(), known.is_empty()) {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (None, true) => format!("the configuration has no {kind} yet"),
        (None, false) => format!("the configuration has: {}", known.join(", ")),
    }
}

fn invalid(mapping: &Mapping, problem: &str) -> Error {
    ErrorCode::BadRequest.because(format!("the mapping for {} {problem}", mapping.who))
}
