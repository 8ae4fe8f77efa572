//! What the log records about requests for a role.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Actor;
use crate::access_request::Person;
use crate::mapping::Selector;
use crate::{RequestId, Revision, RoleName, SourceName, lenient};

/// An approval, a denial or a withdrawal. It repeats who asked for what, so that it can be read
/// without the event that opened the request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClosedRequest {
    pub request_id: RequestId,
    pub actor: Actor,
    pub requester: Person,
    pub source: SourceName,
    pub role: RoleName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
}

/// The `requests` of one role in a proxy's configuration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RequestRules {
    pub source: SourceName,
    pub role: RoleName,
    #[serde(deserialize_with = "lenient::read")]
    pub from: Vec<Selector>,
    #[serde(deserialize_with = "lenient::read")]
    pub approvers: Vec<Selector>,
    pub max_seconds: u64,
}
