//! `/v1/requests`: a person asks for a role for a time, and an approver decides.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::audit::Actor;
use crate::mapping::ExpectedClaims;
use crate::open_enum::open_enum;
use crate::{IssuerName, RequestId, Revision, RoleName, SourceName};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequest {
    pub source: SourceName,
    pub role: RoleName,
    /// How long the access is to last, counted from the approval.
    pub duration_seconds: u64,
    pub reason: String,
}

/// The body of a denial. It may be left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    /// Shown to the requester.
    pub reason: Option<String>,
}

/// What was asked for. It never changes, so its id names exactly what an approver was shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AccessRequest {
    pub id: RequestId,
    pub requester: Person,
    pub source: SourceName,
    pub role: RoleName,
    /// The claims that the role's `from` requires of the requester. The mapping requires them too.
    #[serde(default, skip_serializing_if = "ExpectedClaims::is_empty")]
    #[schema(value_type = Object)]
    pub claims: ExpectedClaims,
    pub duration_seconds: u64,
    /// The requester's own words, which are not to be trusted.
    pub reason: String,
    pub requested_at: Timestamp,
    /// From then on, nobody can decide it.
    pub lapses_at: Timestamp,
}

/// Who made or decided a request. Unlike the log's [`Actor`], it has no address and no claims, since
/// people who are no auditors see it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Person {
    pub issuer: IssuerName,
    pub subject: String,
    pub email: Option<String>,
    /// False if they could have chosen `email` themselves.
    pub email_verified: bool,
}

open_enum! {
    RequestState {
        Open = "open",
        Approved = "approved",
        Denied = "denied",
        Withdrawn = "withdrawn",
        /// Nobody decided it in time.
        Lapsed = "lapsed",
    }
}

/// How a request was approved, denied or withdrawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub by: Person,
    pub at: Timestamp,
    /// The reason for a denial, if the approver gave one.
    pub reason: Option<String>,
    /// The end of the access that was approved.
    pub expires_at: Option<Timestamp>,
    /// The revision of the mappings that an approval made. It is null if the requester already had a
    /// mapping that lasted as long.
    pub revision: Option<Revision>,
}

/// A request as it stands now.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RequestStatus {
    #[serde(flatten)]
    pub request: AccessRequest,
    pub state: RequestState,
    pub decision: Option<Decision>,
    /// Present if the requester has the role now, through any mapping.
    pub access: Option<CurrentAccess>,
    /// Why an open request cannot be approved.
    pub obstacle: Option<String>,
    /// The request's page in the console. The proxy knows it only if it has a `public_url`.
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct CurrentAccess {
    /// Null if it does not expire.
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RequestPage {
    /// Newest first.
    pub requests: Vec<RequestStatus>,
    /// The `before` of the next page, if there is one.
    pub next: Option<RequestId>,
}

impl AccessRequest {
    /// The path of its page in the console, below the proxy's URL.
    pub fn console_path(&self) -> String {
        format!("/console/request?id={}", self.id)
    }
}

impl Person {
    pub fn is(&self, actor: &Actor) -> bool {
        self.issuer == actor.issuer && self.subject == actor.subject
    }

    /// The name to show in a list: the email if it is verified, and otherwise the subject.
    pub fn name(&self) -> &str {
        self.email.as_deref().filter(|_| self.email_verified).unwrap_or(&self.subject)
    }
}

impl Decision {
    /// A decision that `actor` makes now, with no details.
    pub fn now(actor: &Actor) -> Self {
        let at = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Self { by: actor.into(), at, reason: None, expires_at: None, revision: None }
    }
}

impl From<&Actor> for Person {
    fn from(actor: &Actor) -> Self {
        let Actor { issuer, subject, email, email_verified, .. } = actor.clone();
        Self { issuer, subject, email, email_verified }
    }
}

/// Formats a duration as one word that `--for` accepts, such as `1h30m`.
pub fn duration_text(seconds: u64) -> String {
    const DAY: u64 = 24 * 60 * 60;
    // humantime would show 31 days as a month of 30.44 days and some hours.
    let rest = humantime::format_duration(Duration::from_secs(seconds % DAY));
    match (seconds / DAY, seconds % DAY) {
        (0, _) => rest.to_string(),
        (days, 0) => format!("{days}d"),
        (days, _) => format!("{days}d{rest}"),
    }
    .replace(' ', "")
}
