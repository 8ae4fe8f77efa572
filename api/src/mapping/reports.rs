//! What the service says about the mappings: their status, their history, and what a login gets.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{Difference, Mapping, MappingFields};
use crate::audit::Actor;
use crate::open_enum::open_enum;
use crate::{IssuerName, Revision, RoleName, SourceName, lenient};

/// `GET /v1/mappings/status`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MarkedMappings {
    pub revision: Revision,
    pub mappings: Vec<MarkedMapping>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MarkedMapping {
    #[serde(flatten, deserialize_with = "lenient::read")]
    #[schema(value_type = MappingFields)]
    pub mapping: Mapping,
    /// The reasons why the mapping has no effect. The field is left out for a mapping that is in
    /// force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
}

open_enum! {
    /// Why a mapping has no effect. The last three arise only in an access check.
    Mark {
        Expired = "expired",
        UnknownIssuer = "unknown_issuer",
        UnknownSource = "unknown_source",
        UnknownRole = "unknown_role",
        EmailUnverified = "email_unverified",
        ClaimsUnmet = "claims_unmet",
        Blocked = "blocked",
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expired => "expired",
            Self::UnknownIssuer => "issuer not configured",
            Self::UnknownSource => "source not configured",
            Self::UnknownRole => "role not configured",
            Self::EmailUnverified => "email not verified",
            Self::ClaimsUnmet => "claims not met",
            Self::Blocked => "a block beats it",
            Self::Other(name) => name.as_str(),
        })
    }
}

/// `GET /v1/mappings/revisions`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// The changes, newest first.
    pub changes: Vec<Change>,
    /// The `before` of the next page, or null on the last.
    pub next: Option<Revision>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// The revision that the change created.
    pub revision: Revision,
    pub time: Timestamp,
    pub actor: Actor,
    #[serde(flatten)]
    pub difference: Difference,
}

/// `POST /v1/mappings/test`: the claims of an imagined token. A field that is left out matches no
/// mapping.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SupposedLogin)]
pub struct SimulatedLogin {
    pub issuer: IssuerName,
    pub subject: Option<String>,
    pub email: Option<String>,
    /// The token does not say that `email` is verified.
    #[serde(default)]
    pub email_unverified: bool,
    #[serde(default)]
    pub groups: BTreeSet<String>,
    /// The token says that its groups were too many to list.
    #[serde(default)]
    pub groups_left_out: bool,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub claims: Map<String, Value>,
}

/// The access that the login of `POST /v1/mappings/test` would get.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AccessCheck {
    pub revision: Revision,
    /// The login's roles, with the highest priority first. The list is empty if the login has no
    /// access.
    pub roles: Vec<GrantedRole>,
    #[schema(value_type = Option<MappingFields>)]
    #[serde(default, deserialize_with = "lenient::read")]
    pub blocked_by: Option<Mapping>,
    /// Mappings that name this login and do not apply to it.
    pub passed_over: Vec<MarkedMapping>,
    /// Whether the login would be an admin, if it had a manage token.
    pub admin: bool,
    pub auditor: bool,
    /// One of the issuer's `required_claims` that the login lacks. A real token without it is
    /// rejected before any mapping is read.
    pub missing_claim: Option<String>,
    /// If the login gets no role, the mappings that almost name it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<NearMiss>,
    /// If a query that names no source and no role is refused as `ambiguous`, the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ambiguous: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NearMiss {
    #[serde(deserialize_with = "lenient::read")]
    #[schema(value_type = MappingFields)]
    pub mapping: Mapping,
    /// How the mapping differs from the login.
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GrantedRole {
    pub source: SourceName,
    pub role: RoleName,
    /// Whether a request for this source that names no role gets this one.
    pub default: bool,
    /// Whether a request must name the source to get this role.
    #[serde(default)]
    pub needs_source: bool,
    #[serde(deserialize_with = "lenient::read")]
    #[schema(value_type = MappingFields)]
    pub mapping: Mapping,
}
