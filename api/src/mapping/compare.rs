//! How mappings relate to each other.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use jiff::Timestamp;

use super::{Difference, Effect, ExpectedClaim, ExpectedClaims, Identity, Mapping, Selector};
use crate::IssuerName;

/// Converts an email to lower case. The Kelvin sign is left unchanged, because its lower case is
/// the ASCII `k`, which would make the address someone else's.
pub fn fold_email(email: &str) -> String {
    let lower = |letter: char| match letter.to_lowercase().next() {
        Some(lower) if lower.is_ascii() == letter.is_ascii() => lower,
        _ => letter,
    };
    email.chars().map(lower).collect()
}

impl Selector {
    /// The selector's issuer and its subject, email or group, normalized so that equivalent
    /// spellings are equal.
    pub fn identity_key(&self) -> (&IssuerName, Identity) {
        match &self.identity {
            Identity::Email(email) => (&self.issuer, Identity::Email(fold_email(email))),
            exact => (&self.issuer, exact.clone()),
        }
    }

    /// Whether both selectors name the same subject, email or group, whatever claims they require.
    pub fn has_identity_of(&self, other: &Self) -> bool {
        self.identity_key() == other.identity_key()
    }

    /// Whether this selector matches every caller that `other` matches.
    pub fn covers(&self, other: &Self) -> bool {
        self.has_identity_of(other) && is_subset(&self.claims, &other.claims)
    }

    /// Whether the two selectors match the same callers, however they are spelled.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }

    /// Whether one caller can match both selectors. dq does not know who is in a group, or which
    /// subject has which email, and a claim may be a list. So only another issuer, two different
    /// subjects or two different emails rule it out.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.issuer == other.issuer
            && match (&self.identity, &other.identity) {
                (Identity::Subject(this), Identity::Subject(that)) => this == that,
                (Identity::Email(this), Identity::Email(that)) => {
                    fold_email(this) == fold_email(that)
                }
                _ => true,
            }
    }
}

/// The claims with every value as text, which is how they are compared.
fn as_text(claims: &ExpectedClaims) -> ExpectedClaims {
    let text = |claim: &ExpectedClaim| match claim {
        ExpectedClaim::Nested(inner) => ExpectedClaim::Nested(as_text(inner)),
        value => ExpectedClaim::Text(value.to_string()),
    };
    claims.iter().map(|(name, claim)| (name.clone(), text(claim))).collect()
}

fn is_subset(these: &ExpectedClaims, those: &ExpectedClaims) -> bool {
    use ExpectedClaim::Nested;
    these.iter().all(|(name, this)| match (this, those.get(name)) {
        (Nested(these), Some(Nested(those))) => is_subset(these, those),
        (Nested(_), _) | (_, None | Some(Nested(_))) => false,
        (_, Some(that)) => this.to_string() == that.to_string(),
    })
}

impl Mapping {
    pub fn is_block_at(&self, now: Timestamp) -> bool {
        self.effect == Effect::Block && !self.has_expired(now)
    }

    /// Whether the two mappings give the same callers the same role, or both block them. Twins may
    /// differ in priority, expiry and note.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.twin_key() == other.twin_key()
    }

    /// A value that is equal for twins, and only for them.
    pub fn twin_key(&self) -> impl Eq + Hash + use<'_> {
        let who = (self.who.identity_key(), as_text(&self.who.claims));
        (who, self.effect.role(), &self.unknown_fields)
    }

    pub fn lasts_as_long_as(&self, other: &Self) -> bool {
        self.expires_at.unwrap_or(Timestamp::MAX) >= other.expires_at.unwrap_or(Timestamp::MAX)
    }
}

impl Difference {
    pub fn between(before: &[Mapping], after: &[Mapping]) -> Self {
        let only_in = |these: &[Mapping], others: &[Mapping]| {
            let others: HashSet<_> = others.iter().collect();
            these.iter().filter(|mapping| !others.contains(mapping)).cloned().collect()
        };
        Self { added: only_in(after, before), removed: only_in(before, after) }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// Whether `mappings` has all that this change adds, and nothing that it removes.
    pub fn holds_in(&self, mappings: &[Mapping]) -> bool {
        let mappings: HashSet<_> = mappings.iter().collect();
        self.added.iter().all(|it| mappings.contains(it))
            && !self.removed.iter().any(|it| mappings.contains(it))
    }

    /// The blocks in force that this change removes, narrows or shortens. `after` is the whole set
    /// of mappings after the change.
    pub fn lifted_blocks(&self, after: &[Mapping], now: Timestamp) -> Vec<&Mapping> {
        let mut kept: HashMap<_, Vec<&Mapping>> = HashMap::new();
        // An unknown field may narrow a block, so such a block cannot stand in for another.
        for block in after.iter().filter(|it| it.is_block_at(now) && it.unknown_fields.is_empty()) {
            kept.entry(block.who.identity_key()).or_default().push(block);
        }
        let is_kept = |block: &Mapping| {
            let mut theirs = kept.get(&block.who.identity_key()).into_iter().flatten();
            theirs.any(|kept| kept.lasts_as_long_as(block) && kept.who.covers(&block.who))
        };
        self.removed.iter().filter(|it| it.is_block_at(now) && !is_kept(it)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn block(mut fields: Value) -> Vec<Mapping> {
        for (key, usual) in
            [("issuer", json!("corp")), ("email", json!("k@x")), ("block", json!(true))]
        {
            fields.as_object_mut().unwrap().entry(key).or_insert(usual);
        }
        vec![serde_json::from_value(fields).unwrap()]
    }

    #[test]
    fn a_block_is_lifted_by_whatever_lets_more_callers_in_or_lets_them_in_sooner() {
        let until = |year: &str| json!({ "expires_at": format!("{year}-01-01T00:00:00Z") });
        for (before, after, lifted) in [
            (json!({}), json!({ "note": "why" }), false),
            (json!({}), json!({ "email": "K@X" }), false),
            (json!({}), json!({ "email": "\u{212A}@x" }), true),
            (json!({}), json!({ "issuer": "other" }), true),
            (json!({}), json!({ "claims": { "a": 1 } }), true),
            (json!({ "claims": { "a": 1 } }), json!({}), false),
            (json!({ "claims": { "a": 1 } }), json!({ "claims": { "a": "1" } }), false),
            (json!({ "claims": { "a": { "b": 1 } } }), json!({ "claims": { "a": "{b=1}" } }), true),
            (json!({}), json!({ "block": false, "source": "s", "role": "r" }), true),
            (json!({}), until("2900"), true),
            (until("2900"), until("2800"), true),
            (until("2800"), until("2900"), false),
            (until("2000"), json!({ "issuer": "other" }), false),
        ] {
            let (before, after) = (block(before), block(after));
            let difference = Difference::between(&before, &after);
            let found = difference.lifted_blocks(&after, Timestamp::now());
            assert_eq!(!found.is_empty(), lifted, "{} to {}", before[0], after[0]);
        }
    }
}
