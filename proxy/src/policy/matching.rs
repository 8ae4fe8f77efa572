//! Whether a selector is about a caller. A grant must be sure of it; for a block, doubt is enough.

use dq_api::mapping::{Effect, Identity, Mapping, Selector};

use crate::auth::Caller;

pub fn is(who: &Selector, caller: &Caller) -> bool {
    let identified = match &who.identity {
        Identity::Subject(subject) => subject == caller.subject(),
        Identity::Email(email) => caller.verified_email().is_some_and(|it| fold(it) == fold(email)),
        Identity::Group(group) => caller.groups().contains(group),
    };
    identified && who.issuer == *caller.issuer() && caller.has_claims(&who.claims)
}

pub fn may_be(who: &Selector, caller: &Caller) -> bool {
    let in_doubt = match &who.identity {
        Identity::Subject(_) => false,
        Identity::Email(email) => {
            caller.actor().email.as_ref().is_some_and(|it| fold(it) == fold(email))
        }
        Identity::Group(_) => caller.groups_were_left_out(),
    };
    is(who, caller)
        || (in_doubt && who.issuer == *caller.issuer() && caller.has_claims(&who.claims))
}

/// An email in lower case. The Kelvin sign stays, since as `k` it would be someone else's address.
fn fold(email: &str) -> String {
    let lower = |letter: char| match letter.to_lowercase().next() {
        Some(lower) if lower.is_ascii() == letter.is_ascii() => lower,
        _ => letter,
    };
    email.chars().map(lower).collect()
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

    pub fn of_caller(caller: &Caller) -> impl Iterator<Item = Self> {
        [Self::Subject(caller.subject().to_owned())]
            .into_iter()
            .chain(caller.actor().email.as_deref().map(fold).map(Self::Email))
            .chain(caller.groups().iter().cloned().map(Self::Group))
            .chain(caller.groups_were_left_out().then_some(Self::AnyBlockedGroup))
    }
}
