//! `GET` and `PUT /v1/mappings`: who gets which role.

mod compare;
mod display;
mod edit;
mod fields;
mod parse;
mod reply;
mod reports;
mod who_can;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub use self::compare::fold_email;
pub use self::display::{claims_text, with_list};
pub use self::edit::{Edit, EditReply, EditRequest, NewGrant, Review, Warning, WarningKind};
pub(crate) use self::fields::MappingWithUnknownFields;
pub use self::fields::{InvalidMapping, MappingFields, SelectorFields};
pub use self::parse::{Expiry, parse_claim, parse_expiry, parse_group_list};
pub use self::reply::{MappingsDigest, MappingsReply};
pub use self::reports::{
    AccessCheck, Change, GrantedRole, History, Mark, MarkedMapping, MarkedMappings, NearMiss,
    SimulatedLogin,
};
pub use self::who_can::{Access, RoleAccess, WhoCan, WhoCanRequest};
use crate::{IssuerName, Revision, RoleName, SourceName, lenient};

/// The whole set of mappings. In a `PUT`, `revision` is the one that the change is based on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Mappings {
    pub revision: Revision,
    #[schema(value_type = Vec<MappingFields>)]
    pub mappings: Vec<Mapping>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "MappingFields", into = "MappingWithUnknownFields")]
pub struct Mapping {
    pub who: Selector,
    pub effect: Effect,
    pub expires_at: Option<Timestamp>,
    pub note: Option<String>,
    /// Fields that a later release added. Only a mapping read from a reply or an event has any.
    /// They are written out again, so that a client that edits other mappings does not drop them.
    pub unknown_fields: BTreeMap<String, Value>,
}

impl Mapping {
    pub fn new(
        who: Selector,
        effect: Effect,
        expires_at: Option<Timestamp>,
        note: Option<String>,
    ) -> Self {
        Self { who, effect, expires_at, note, unknown_fields: BTreeMap::new() }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }
}

/// The callers that a mapping or an `[access]` entry applies to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "SelectorFields", into = "SelectorFields")]
pub struct Selector {
    pub issuer: IssuerName,
    pub identity: Identity,
    pub claims: ExpectedClaims,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    Subject(String),
    Email(String),
    Group(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Effect {
    Grant { source: SourceName, role: RoleName, priority: i32 },
    Block,
}

impl Effect {
    /// The source and role that are granted, or `None` for a block.
    pub fn role(&self) -> Option<(&SourceName, &RoleName)> {
        match self {
            Self::Grant { source, role, .. } => Some((source, role)),
            Self::Block => None,
        }
    }

    /// The priority of a grant, or `None` for a block.
    pub fn priority(&self) -> Option<i32> {
        match self {
            Self::Grant { priority, .. } => Some(*priority),
            Self::Block => None,
        }
    }
}

/// Claims that a token must all have.
pub type ExpectedClaims = BTreeMap<String, ExpectedClaim>;

/// The value that a claim must have. Values are compared as text, so `42` equals `"42"`. A claim
/// that is a list matches if any item does.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a string, a whole number, a boolean or a table of claims")]
pub enum ExpectedClaim {
    Text(String),
    Number(i64),
    Flag(bool),
    Nested(ExpectedClaims),
}

/// The difference between two sets of mappings. A changed mapping is in both lists.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    #[schema(value_type = Vec<MappingFields>)]
    #[serde(deserialize_with = "lenient::read")]
    pub added: Vec<Mapping>,
    #[schema(value_type = Vec<MappingFields>)]
    #[serde(deserialize_with = "lenient::read")]
    pub removed: Vec<Mapping>,
}

impl Identity {
    /// The name of the field that holds the identity, and its value.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Subject(subject) => ("subject", subject),
            Self::Email(email) => ("email", email),
            Self::Group(group) => ("group", group),
        }
    }
}
