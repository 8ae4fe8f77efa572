//! Who a token says the caller is, once every check of its claims has passed.

use std::collections::BTreeSet;
use std::net::IpAddr;

use dq_api::audit::Actor;
use dq_api::limits::MAX_CLAIM_DEPTH;
use dq_api::mapping::{ExpectedClaims, SimulatedLogin};
use dq_api::{Error, IssuerName};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::claims::Claims;
use super::purpose::Purpose;
use super::refuse;
use crate::config::Issuer;

/// How far the provider's clock may be ahead of ours. This applies to `nbf` and `iat`, and not to
/// `exp`.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(60);
const MAX_SUBJECT_BYTES: usize = 2048;

#[derive(Debug, Clone)]
pub struct Caller {
    actor: Actor,
    purpose: Purpose,
    groups: BTreeSet<String>,
    expires_at: Timestamp,
    claims: Claims,
}

impl Caller {
    pub(super) fn new(
        issuer: &Issuer,
        claims: Claims,
        client_ip: Option<IpAddr>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let expires_at = check_lifetime(&claims, now)?;
        let purpose = Purpose::of(issuer, &claims)?;
        if let Some(name) = claims.first_unmet(&issuer.required_claims) {
            return Err(refuse(format!(
                "the token lacks the required value of the claim `{name}`"
            ))
            .with_hint("sign in with an account that the issuer's `required_claims` allow"));
        }
        let text = |value: Option<&Value>| {
            value.and_then(Value::as_str).filter(|text| !text.is_empty()).map(String::from)
        };
        let email = text(claims.at(&issuer.email_claim));
        let logged = issuer.log_claims.iter().map(|path| (path.to_string(), claims.at(path)));
        let actor = Actor {
            issuer: issuer.name.clone(),
            subject: check_subject(issuer, &claims)?,
            email_verified: email.is_some() && is_email_verified(issuer, &claims, email.as_deref()),
            email,
            client_id: claims.client_ids().next().map(String::from),
            client_ip,
            claims: logged
                .chain([("act".to_owned(), claims.named("act"))])
                .filter_map(|(name, value)| Some((name, value?.clone())))
                .collect(),
        };
        if let Some((name, _)) = actor.claims.iter().find(|(_, it)| depth(it) > MAX_CLAIM_DEPTH) {
            return Err(refuse(format!(
                "the token's claim `{name}` is nested too deeply to be logged"
            )));
        }
        let groups = issuer.groups_claims.iter().flat_map(|path| claims.texts(path));
        let groups = groups.map(String::from).collect();
        Ok(Self { actor, purpose, groups, expires_at, claims })
    }

    /// The caller as the audit log records them.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn issuer(&self) -> &IssuerName {
        &self.actor.issuer
    }

    pub fn subject(&self) -> &str {
        &self.actor.subject
    }

    pub fn groups(&self) -> &BTreeSet<String> {
        &self.groups
    }

    /// Whether the token says that its groups were omitted, as Entra's do when a person is in too
    /// many.
    pub fn groups_were_left_out(&self) -> bool {
        let elsewhere = self.claims.named("_claim_names").and_then(|names| names.get("groups"));
        elsewhere.is_some() || self.claims.is_true("hasgroups")
    }

    /// Whether the token has an email and does not say if it is verified, as Okta's ID tokens do.
    pub fn email_verification_is_unknown(&self) -> bool {
        let unverified = self.actor.email.is_some() && !self.actor.email_verified;
        unverified && self.claims.named("email_verified").is_none()
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    /// What the token says, in a form that can be stored and matched against later mappings. A claim
    /// that is nested too deeply to be read back safely is left out.
    pub fn login(&self) -> SimulatedLogin {
        let claims = self.claims.all().iter().filter(|(_, it)| depth(it) <= 2 * MAX_CLAIM_DEPTH);
        SimulatedLogin {
            issuer: self.actor.issuer.clone(),
            subject: Some(self.actor.subject.clone()),
            email: self.actor.email.clone(),
            email_unverified: !self.actor.email_verified,
            groups: self.groups.clone(),
            groups_left_out: self.groups_were_left_out(),
            claims: claims.map(|(name, value)| (name.clone(), value.clone())).collect(),
        }
    }

    pub fn has_claims(&self, expected: &ExpectedClaims) -> bool {
        self.claims.first_unmet(expected).is_none()
    }
}

/// The claim `email_verified` applies only to the claim `email`, and not to a different address in
/// another claim.
fn is_email_verified(issuer: &Issuer, claims: &Claims, email: Option<&str>) -> bool {
    let standard_email = claims.named("email").and_then(Value::as_str);
    issuer.trust_email
        || (claims.is_true("email_verified") && standard_email.is_none_or(|it| Some(it) == email))
}

fn depth(claim: &Value) -> usize {
    let deepest = match claim {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    1 + deepest.unwrap_or_default()
}

fn check_lifetime(claims: &Claims, now: Timestamp) -> Result<Timestamp, Error> {
    let time = |name: &str| {
        let read = |value: &Value| Timestamp::from_second(value.as_f64()? as i64).ok();
        let unreadable = || refuse(format!("the token's `{name}` is not a time"));
        claims.named(name).map(|value| read(value).ok_or_else(unreadable)).transpose()
    };
    let expires_at = time("exp")?.ok_or_else(|| refuse("the token has no expiry (`exp`)"))?;
    if expires_at <= now {
        let expired = refuse(format!("the token expired at {expires_at}"));
        return Err(expired.with_hint("a person must sign in again"));
    }
    for name in ["nbf", "iat"] {
        if let Some(start) = time(name)?.filter(|start| start.duration_since(now) > CLOCK_SKEW) {
            return Err(refuse(format!("the token is not valid yet: its `{name}` is {start}"))
                .with_hint("the operator should compare the clocks of dq and the provider"));
        }
    }
    Ok(expires_at)
}

fn check_subject(issuer: &Issuer, claims: &Claims) -> Result<String, Error> {
    let claim = &issuer.subject_claim;
    match claims.at(claim) {
        Some(Value::String(subject)) if subject.len() > MAX_SUBJECT_BYTES => {
            Err(refuse(format!("the token's subject (`{claim}`) is too long")))
        }
        Some(Value::String(subject)) if !subject.trim().is_empty() => Ok(subject.clone()),
        Some(Value::Number(id)) if !id.is_f64() => Ok(id.to_string()),
        _ => Err(refuse(format!("the token's subject (`{claim}`) is missing or empty"))
            .with_hint("use a token that names a person or a workload")),
    }
}
