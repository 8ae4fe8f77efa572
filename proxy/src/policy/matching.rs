//! Whether a selector is about a caller. A grant must be sure of it; for a block, doubt is enough.

use std::collections::BTreeSet;

use dq_api::IssuerName;
use dq_api::mapping::{Effect, ExpectedClaims, Identity, Mapping, Selector, fold_email as fold};

use crate::auth::Caller;

/// What is matched: a [`Caller`], or a login that an admin supposes. Only the first is ever handed
/// a grant.
pub trait Login {
    fn names(&self) -> Names<'_>;

    fn has_claims(&self, expected: &ExpectedClaims) -> bool;
}

pub struct Names<'a> {
    pub issuer: &'a IssuerName,
    pub subject: Option<&'a str>,
    pub email: Option<&'a str>,
    pub email_verified: bool,
    pub groups: &'a BTreeSet<String>,
    pub groups_left_out: bool,
}

impl Login for Caller {
    fn names(&self) -> Names<'_> {
        Names {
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

pub fn is(who: &Selector, login: &impl Login) -> bool {
    let names = login.names();
    let identified = match &who.identity {
        Identity::Subject(subject) => names.subject == Some(subject),
        Identity::Email(email) => {
            names.email_verified && names.email.map(fold) == Some(fold(email))
        }
        Identity::Group(group) => names.groups.contains(group),
    };
    identified && who.issuer == *names.issuer && login.has_claims(&who.claims)
}

pub fn may_be(who: &Selector, login: &impl Login) -> bool {
    let names = login.names();
    let in_doubt = match &who.identity {
        // No mapping can name a subject with white space around it, yet it must be possible to block one.
        Identity::Subject(subject) => names.subject.map(str::trim) == Some(subject),
        Identity::Email(email) => names.email.map(fold) == Some(fold(email)),
        Identity::Group(_) => names.groups_left_out,
    };
    is(who, login) || (in_doubt && who.issuer == *names.issuer && login.has_claims(&who.claims))
}

/// What mappings are looked up by. A caller has every key of each mapping that may be about them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Subject(String),
    Email(String),
    Group(String),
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

    pub fn of_login(names: &Names<'_>) -> impl Iterator<Item = Self> {
        (names.subject.map(|it| Self::Subject(it.trim().into())).into_iter())
            .chain(names.email.map(fold).map(Self::Email))
            .chain(names.groups.iter().cloned().map(Self::Group))
            .chain(names.groups_left_out.then_some(Self::AnyBlockedGroup))
    }
}
