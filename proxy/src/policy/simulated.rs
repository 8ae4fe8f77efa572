//! A caller that an admin describes in order to test the mappings.
//!
//! In a real token, the subject, the email and the groups are claims. So each counts here both as an
//! identifier and as a claim, whichever way the admin gave it.

use std::collections::BTreeSet;

use dq_api::IssuerName;
use dq_api::mapping::{ExpectedClaims, SimulatedLogin};
use serde_json::{Map, Value, json};

use super::matching::{Identifiers, Principal};
use crate::auth::first_unmet;
use crate::config::{ClaimPath, Issuer};

pub struct SimulatedCaller {
    issuer: IssuerName,
    subject: Option<String>,
    email: Option<String>,
    email_verified: bool,
    groups: BTreeSet<String>,
    groups_left_out: bool,
    claims: Map<String, Value>,
}

impl SimulatedCaller {
    pub fn new(login: &SimulatedLogin, issuer: &Issuer) -> Self {
        let given = |path: &ClaimPath| texts_at(&login.claims, path.steps());
        let named = |name: &str| texts_at(&login.claims, &[name.to_owned()]);
        let subject = login.subject.clone().or_else(|| given(&issuer.subject_claim).pop());
        let email = login.email.clone().or_else(|| given(&issuer.email_claim).pop());
        let says_verified =
            !login.email_unverified && named("email_verified").iter().all(|it| it == "true");

        let mut claims = login.claims.clone();
        claims.entry("iss").or_insert(json!(issuer.issuer));
        if let Some(subject) = &subject {
            set(&mut claims, issuer.subject_claim.steps(), json!(subject));
        }
        if let Some(email) = &email {
            set(&mut claims, issuer.email_claim.steps(), json!(email));
            claims.insert("email_verified".into(), says_verified.into());
        }
        let mut groups = login.groups.clone();
        groups.extend(issuer.groups_claims.iter().flat_map(given));
        // A group that the admin did not place in a claim is taken to be in the issuer's first.
        if let Some((first, others)) = issuer.groups_claims.split_first() {
            let elsewhere: BTreeSet<_> = others.iter().flat_map(given).collect();
            let listed = groups.difference(&elsewhere).cloned().chain(given(first));
            set(&mut claims, first.steps(), listed.collect());
        }
        Self {
            issuer: login.issuer.clone(),
            subject,
            email,
            email_verified: issuer.trust_email || says_verified,
            groups,
            groups_left_out: login.groups_left_out || named("hasgroups") == ["true"],
            claims,
        }
    }

    /// The name of the first claim in `expected` that is missing or has another value.
    pub fn first_unmet<'a>(&self, expected: &'a ExpectedClaims) -> Option<&'a str> {
        first_unmet(&self.claims, expected)
    }
}

impl Principal for SimulatedCaller {
    fn identifiers(&self) -> Identifiers<'_> {
        Identifiers {
            issuer: &self.issuer,
            subject: self.subject.as_deref(),
            email: self.email.as_deref(),
            email_verified: self.email_verified,
            groups: &self.groups,
            groups_left_out: self.groups_left_out,
        }
    }

    fn has_claims(&self, expected: &ExpectedClaims) -> bool {
        self.first_unmet(expected).is_none()
    }
}

/// The values at `path`, as text. Any step may be a list, since `dqctl` sends every claim as one.
fn texts_at(claims: &Map<String, Value>, path: &[String]) -> Vec<String> {
    fn texts(value: &Value, path: &[String]) -> Vec<String> {
        match (value, path) {
            (Value::Array(items), _) => items.iter().flat_map(|it| texts(it, path)).collect(),
            (Value::Object(inner), _) => texts_at(inner, path),
            (Value::String(text), []) => vec![text.clone()],
            (Value::Bool(_) | Value::Number(_), []) => vec![value.to_string()],
            _ => Vec::new(),
        }
    }
    let found = path.split_first().and_then(|(name, rest)| Some(texts(claims.get(name)?, rest)));
    found.unwrap_or_default()
}

fn set(claims: &mut Map<String, Value>, path: &[String], value: Value) {
    let Some((name, rest)) = path.split_first() else { return };
    if rest.is_empty() {
        claims.insert(name.clone(), value);
        return;
    }
    let outer = match claims.entry(name).or_insert(json!({})) {
        Value::Array(items) => items.first_mut(),
        other => Some(other),
    };
    if let Some(Value::Object(inner)) = outer {
        set(inner, rest, value);
    }
}
