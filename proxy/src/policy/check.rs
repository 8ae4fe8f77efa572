//! Explains the policy to admins and auditors, using the same code that decides for real callers.

use dq_api::mapping::{
    AccessCheck, Effect, GrantedRole, Identity, Mapping, Mark, MarkedMapping, MarkedMappings,
    SimulatedLogin,
};
use dq_api::{Error, ErrorCode, IssuerName};
use jiff::Timestamp;

use super::matching::Principal;
use super::simulated::SimulatedCaller;
use super::{Admin, Auditor, Grant, Policy, grant, names};

impl Policy {
    /// Every mapping, each with the reasons why it has no effect, if there are any.
    pub fn marked(&self) -> MarkedMappings {
        let marked = |it: &Mapping| MarkedMapping { mapping: it.clone(), marks: self.marks(it) };
        let mappings = self.mappings.mappings.iter().map(marked).collect();
        MarkedMappings { revision: self.revision(), mappings }
    }

    /// Reports what access the described login would get, and through which mappings.
    pub fn check_access(&self, login: &SimulatedLogin) -> Result<AccessCheck, Error> {
        let issuer =
            self.config.issuer(&login.issuer).ok_or_else(|| self.unknown_issuer(&login.issuer))?;
        let principal = SimulatedCaller::new(login, issuer);
        let block = self.block_of(&principal);
        let grants = if block.is_some() { Vec::new() } else { self.mapped_roles(&principal) };
        let is_default = |it: &Grant| {
            grant::choose(&grants, Some(it.source()), None).is_ok_and(|got| got.role() == it.role())
        };
        let ambiguous = grant::choose(&grants, None, None).err().filter(|_| !grants.is_empty());
        let is_unmapped = grants.is_empty() && block.is_none();
        let granted = |it: &Grant| GrantedRole {
            source: it.source().clone(),
            role: it.role().clone(),
            default: is_default(it),
            needs_source: {
                let role = (!is_default(it)).then(|| it.role());
                !grant::choose(&grants, None, role).is_ok_and(|got| got.source() == it.source())
            },
            mapping: it.mapping().clone(),
        };
        let passed_over = self.lookup(&principal).filter_map(|mapping| {
            let is_grant = mapping.effect != Effect::Block;
            let by_email = matches!(mapping.who.identity, Identity::Email(_));
            let obstacles = [
                (
                    Mark::EmailUnverified,
                    is_grant && by_email && !principal.identifiers().email_verified,
                ),
                (Mark::ClaimsUnmet, !principal.has_claims(&mapping.who.claims)),
                (Mark::Blocked, is_grant && block.is_some()),
            ];
            let marks = [self.marks(mapping), applicable_marks(obstacles)].concat();
            (!marks.is_empty()).then(|| MarkedMapping { mapping: mapping.clone(), marks })
        });
        Ok(AccessCheck {
            revision: self.revision(),
            roles: grants.iter().map(granted).collect(),
            blocked_by: block.cloned(),
            passed_over: passed_over.collect(),
            admin: block.is_none() && self.is_listed::<Admin>(&principal),
            auditor: block.is_none() && self.is_listed::<Auditor>(&principal),
            missing_claim: principal.first_unmet(&issuer.required_claims).map(String::from),
            near_misses: if is_unmapped { self.near_misses(&principal) } else { Vec::new() },
            ambiguous: ambiguous.map(|refusal| refusal.message),
        })
    }

    /// The reasons why `mapping` has no effect for anyone.
    pub fn marks(&self, mapping: &Mapping) -> Vec<Mark> {
        let role = mapping.effect.role();
        let source_is_gone =
            role.is_some_and(|(source, _)| !self.config.sources.contains_key(source));
        let role_is_gone =
            role.is_some_and(|(source, role)| self.config.role(source, role).is_none());
        applicable_marks([
            (Mark::Expired, mapping.has_expired(Timestamp::now())),
            (Mark::UnknownIssuer, self.config.issuer(&mapping.who.issuer).is_none()),
            (Mark::UnknownSource, source_is_gone),
            (Mark::UnknownRole, role_is_gone && !source_is_gone),
        ])
    }

    fn unknown_issuer(&self, issuer: &IssuerName) -> Error {
        let known: Vec<&str> = self.config.issuers.iter().map(|it| it.name.as_str()).collect();
        ErrorCode::BadRequest
            .because(format!("there is no issuer `{issuer}`"))
            .with_hint(names::suggest("issuer", issuer.as_str(), &known))
    }
}

fn applicable_marks(marks: impl IntoIterator<Item = (Mark, bool)>) -> Vec<Mark> {
    marks.into_iter().filter_map(|(mark, holds)| holds.then_some(mark)).collect()
}
