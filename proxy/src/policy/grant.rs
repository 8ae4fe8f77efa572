//! The roles that a caller may use, and the choice of one for a request.

use std::cmp::Reverse;
use std::collections::HashSet;

use dq_api::mapping::{Effect, Mapping};
use dq_api::{Error, ErrorCode, Revision, RoleName, SourceName};

use super::{Policy, Principal, matching, refusal};
use crate::auth::{Caller, Purpose};
use crate::config::Limits;

/// Proof that one caller may use one role of one source.
#[derive(Debug, Clone)]
pub struct Grant {
    source: SourceName,
    role: RoleName,
    priority: i32,
    limits: Limits,
    require_reason: bool,
    mapping: Mapping,
    revision: Revision,
}

impl Grant {
    pub fn source(&self) -> &SourceName {
        &self.source
    }

    pub fn role(&self) -> &RoleName {
        &self.role
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn requires_reason(&self) -> bool {
        self.require_reason
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }
}

impl Policy {
    /// Every role that `caller` may use, each once, with the highest priority first. A caller with
    /// no role gets an error.
    pub fn grants(&self, caller: &Caller) -> Result<Vec<Grant>, Error> {
        if caller.purpose() != Purpose::Query {
            return Err(ErrorCode::Forbidden
                .because("this is a manage token, which cannot query")
                .with_hint("use a token with the query audience"));
        }
        self.refuse_if_blocked(caller)?;
        let grants = self.mapped_roles(caller);
        if grants.is_empty() { Err(refusal::unmapped(caller)) } else { Ok(grants) }
    }

    /// Chooses the role for a request, which may name a source, a role, both or neither.
    pub fn grant(
        &self,
        caller: &Caller,
        source: Option<&SourceName>,
        role: Option<&RoleName>,
    ) -> Result<Grant, Error> {
        let chosen = self.grants(caller).and_then(|all| choose(&all, source, role).cloned());
        chosen.map_err(|refusal| self.suggest_request(refusal, caller, source, role))
    }

    /// The roles that are mapped to `principal`. Blocks are not considered here.
    pub(super) fn mapped_roles(&self, principal: &impl Principal) -> Vec<Grant> {
        let matched =
            self.unexpired(principal).filter(|mapping| matching::matches(&mapping.who, principal));
        let mut grants: Vec<Grant> = matched.filter_map(|mapping| self.grant_of(mapping)).collect();
        grants.sort_by_key(|grant| Reverse(grant.priority));
        let mut seen = HashSet::new();
        grants.retain(|grant| seen.insert((grant.source.clone(), grant.role.clone())));
        grants
    }

    /// Returns `None` for a block, and for a role that is no longer in the configuration.
    fn grant_of(&self, mapping: &Mapping) -> Option<Grant> {
        let Effect::Grant { source, role, priority } = &mapping.effect else { return None };
        let (_, settings) = self.config.role(source, role)?;
        Some(Grant {
            source: source.clone(),
            role: role.clone(),
            priority: *priority,
            limits: settings.limits,
            require_reason: settings.require_reason,
            mapping: mapping.clone(),
            revision: self.revision(),
        })
    }
}

/// Chooses among `all`, which is ordered by priority. The highest priority decides between sources
/// and between roles. A tie is refused, because the same SQL could run on the wrong database.
pub(super) fn choose<'a>(
    all: &'a [Grant],
    source: Option<&SourceName>,
    role: Option<&RoleName>,
) -> Result<&'a Grant, Error> {
    let eligible: Vec<&Grant> = all
        .iter()
        .filter(|grant| source.is_none_or(|source| grant.source == *source))
        .filter(|grant| role.is_none_or(|role| grant.role == *role))
        .collect();
    let best = *eligible.first().ok_or_else(|| refusal::role_not_mapped(source, role, all))?;
    let tied = || eligible.iter().skip(1).take_while(|other| other.priority == best.priority);
    if tied().any(|other| other.source != best.source) {
        return Err(refusal::ambiguous("source", eligible.iter().map(|it| it.source.as_str())));
    }
    if tied().next().is_some() {
        let of_source = eligible.iter().filter(|it| it.source == best.source);
        return Err(refusal::ambiguous("role", of_source.map(|it| it.role.as_str())));
    }
    Ok(best)
}
