//! Matches selectors against callers. A grant applies only if it certainly matches. A block applies
//! if it possibly matches, so that a token cannot avoid a block by proving less.

use std::collections::BTreeSet;

use dq_api::IssuerName;
use dq_api::mapping::{Effect, ExpectedClaims, Identity, Mapping, Selector, fold_email as fold};

use crate::auth::Caller;

/// Someone whom selectors are matched against: a real [`Caller`], or one that an admin simulates.
/// Only a real caller's grants leave this module.
pub trait Principal {
    fn identifiers(&self) -> Identifiers<'_>;

    fn has_claims(&self, expected: &ExpectedClaims) -> bool;
}

pub struct Identifiers<'a> {
    pub issuer: &'a IssuerName,
    pub subject: Option<&'a str>,
    pub email: Option<&'a str>,
    pub email_verified: bool,
    pub groups: &'a BTreeSet<String>,
    pub groups_left_out: bool,
}

impl Principal for Caller {
    fn identifiers(&self) -> Identifiers<'_> {
        Identifiers {
            issuer: self.issuer(),
            subject: Some(self.subject()),
            email: self.actor().email.as_deref(),
            email_verified: self.actor().email_verified,
            groups: self.groups(),
            groups_left_out: self.groups_were_left_out(),
        }
    }

    fn has_claims(&self, expected: &ExpectedClaims) -> bool {
        self.has_claims(expected)
    }
}

/// Whether `who` certainly selects `principal`. Grants and `[access]` use this.
pub fn matches(who: &Selector, principal: &impl Principal) -> bool {
    let identifiers = principal.identifiers();
    let identified = match &who.identity {
        Identity::Subject(subject) => identifiers.subject == Some(subject),
        Identity::Email(email) => {
            identifiers.email_verified && identifiers.email.map(fold) == Some(fold(email))
        }
        Identity::Group(group) => identifiers.groups.contains(group),
    };
    identified && who.issuer == *identifiers.issuer && principal.has_claims(&who.claims)
}

/// Whether `who` possibly selects `principal`. Blocks use this: an unverified email counts, and a
/// token that leaves its groups out may be in any group.
pub fn may_match(who: &Selector, principal: &impl Principal) -> bool {
    let identifiers = principal.identifiers();
    let possibly_identified = match &who.identity {
        // A mapping cannot name a subject with white space around it, but an admin must be able to
        // block such a subject.
        Identity::Subject(subject) => identifiers.subject.map(str::trim) == Some(subject),
        Identity::Email(email) => identifiers.email.map(fold) == Some(fold(email)),
        Identity::Group(_) => identifiers.groups_left_out,
    };
    matches(who, principal)
        || (possibly_identified
            && who.issuer == *identifiers.issuer
            && principal.has_claims(&who.claims))
}

/// A key of the policy's index. A principal shares at least one key with every mapping that may
/// match them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Subject(String),
    Email(String),
    Group(String),
    /// Finds every block of a group, for a token that leaves its groups out.
    AnyBlockedGroup,
}

impl Key {
    pub fn of_mapping(mapping: &Mapping) -> Vec<Self> {
        match (&mapping.who.identity, &mapping.effect) {
            (Identity::Subject(subject), _) => vec![Self::Subject(subject.clone())],
            (Identity::Email(email), _) => vec![Self::Email(fold(email))],
            (Identity::Group(group), Effect::Grant { .. }) => vec![Self::Group(group.clone())],
            (Identity::Group(group), Effect::Block) => {
                vec![Self::Group(group.clone()), Self::AnyBlockedGroup]
            }
        }
    }

    pub fn of_principal(identifiers: &Identifiers<'_>) -> impl Iterator<Item = Self> {
        (identifiers.subject.map(|it| Self::Subject(it.trim().into())).into_iter())
            .chain(identifiers.email.map(fold).map(Self::Email))
            .chain(identifiers.groups.iter().cloned().map(Self::Group))
            .chain(identifiers.groups_left_out.then_some(Self::AnyBlockedGroup))
    }
}
