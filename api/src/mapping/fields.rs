//! Mappings and selectors as they are written in JSON and TOML, and the rules that they must meet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Effect, ExpectedClaim, ExpectedClaims, Identity, Mapping, Selector};
use crate::limits::MAX_CLAIM_DEPTH;
use crate::{IssuerName, RoleName, SourceName};

/// A mapping as it is written: one of `subject`, `email` and `group`, and either `source` and
/// `role` or `block`. An unknown field is refused, since a dropped condition would grant more.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Mapping)]
pub struct MappingFields {
    pub issuer: IssuerName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub claims: ExpectedClaims,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<RoleName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub block: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A mapping as a later release may write it.
#[derive(Serialize, Deserialize)]
pub(crate) struct MappingWithUnknownFields {
    #[serde(flatten)]
    pub known: MappingFields,
    #[serde(flatten)]
    pub unknown: BTreeMap<String, Value>,
}

/// A selector as it is written.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelectorFields {
    pub issuer: IssuerName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: ExpectedClaims,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidMapping {
    #[error("give exactly one of `subject`, `email` and `group`")]
    NotOneIdentity,
    #[error("`{0}` is empty")]
    Empty(&'static str),
    #[error("`{0}` starts or ends with white space")]
    Padded(&'static str),
    #[error("`claims` is nested over {MAX_CLAIM_DEPTH} deep")]
    DeepClaims,
    #[error("give both `source` and `role`, or `block = true`")]
    NoEffect,
    #[error("a block holds for every source, so it takes no `source`, `role` or `priority`")]
    NarrowedBlock,
}

impl TryFrom<SelectorFields> for Selector {
    type Error = InvalidMapping;

    fn try_from(fields: SelectorFields) -> Result<Self, Self::Error> {
        let identity = match (fields.subject, fields.email, fields.group) {
            (Some(subject), None, None) => Identity::Subject(subject),
            (None, Some(email), None) => Identity::Email(email),
            (None, None, Some(group)) => Identity::Group(group),
            _ => return Err(InvalidMapping::NotOneIdentity),
        };
        match identity.parts() {
            (field, "") => Err(InvalidMapping::Empty(field)),
            (field, name) if name != name.trim() => Err(InvalidMapping::Padded(field)),
            _ if depth(&fields.claims) > MAX_CLAIM_DEPTH => Err(InvalidMapping::DeepClaims),
            _ => Ok(Self { issuer: fields.issuer, identity, claims: fields.claims }),
        }
    }
}

fn depth(claims: &ExpectedClaims) -> usize {
    let inner = claims.values().filter_map(|claim| match claim {
        ExpectedClaim::Nested(inner) => Some(depth(inner)),
        _ => None,
    });
    1 + inner.max().unwrap_or_default()
}

impl From<Selector> for SelectorFields {
    fn from(Selector { issuer, identity, claims }: Selector) -> Self {
        let (subject, email, group) = match identity {
            Identity::Subject(subject) => (Some(subject), None, None),
            Identity::Email(email) => (None, Some(email), None),
            Identity::Group(group) => (None, None, Some(group)),
        };
        Self { issuer, subject, email, group, claims }
    }
}

impl TryFrom<MappingFields> for Mapping {
    type Error = InvalidMapping;

    fn try_from(fields: MappingFields) -> Result<Self, Self::Error> {
        let MappingFields { issuer, subject, email, group, claims, .. } = fields;
        let who = SelectorFields { issuer, subject, email, group, claims }.try_into()?;
        let effect = match (fields.block, fields.source, fields.role, fields.priority) {
            (true, None, None, None) => Effect::Block,
            (true, ..) => return Err(InvalidMapping::NarrowedBlock),
            (false, Some(source), Some(role), priority) => {
                Effect::Grant { source, role, priority: priority.unwrap_or_default() }
            }
            (false, ..) => return Err(InvalidMapping::NoEffect),
        };
        Ok(Self::new(who, effect, fields.expires_at, fields.note))
    }
}

impl From<Mapping> for MappingFields {
    fn from(Mapping { who, effect, expires_at, note, .. }: Mapping) -> Self {
        let SelectorFields { issuer, subject, email, group, claims } = who.into();
        let block = effect == Effect::Block;
        let (source, role, priority) = match effect {
            Effect::Grant { source, role, priority } => {
                (Some(source), Some(role), (priority != 0).then_some(priority))
            }
            Effect::Block => (None, None, None),
        };
        Self {
            issuer,
            subject,
            email,
            group,
            claims,
            source,
            role,
            priority,
            block,
            expires_at,
            note,
        }
    }
}

impl From<Mapping> for MappingWithUnknownFields {
    fn from(mut mapping: Mapping) -> Self {
        let unknown = std::mem::take(&mut mapping.unknown_fields);
        Self { known: mapping.into(), unknown }
    }
}
