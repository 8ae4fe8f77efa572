//! The events of the audit log. Stored events must open in every later release, so fields and types
//! may be added but never renamed.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    ClosedRequest, Disclosure, ExtendedFilter, Hash, Head, LoggedChange, PublicKey, QueryFilter,
    Record, RequestRules, TableRead,
};
use crate::mapping::{Difference, Mapping, MappingFields, Selector};
use crate::open_enum::{open_enum, parse_known};
use crate::{
    ErrorCode, IssuerName, QueryId, RequestId, Revision, RoleName, SourceName, TableName, lenient,
};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub version: u32,
    pub time: Timestamp,
    /// The id of the proxy process that wrote the event.
    pub instance: String,
    #[serde(flatten)]
    pub fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Fact {
    /// The first event of every log.
    LogCreated {
        public_key: PublicKey,
    },
    ProxyStarted(ConfigSummary),
    /// A running proxy changed to a new configuration. It is logged before the change takes effect.
    ConfigReloaded(ConfigSummary),
    /// If no `query_finished` is logged by `deadline`, the query's outcome is `unknown`.
    QueryStarted {
        query: Box<Submission>,
        deadline: Timestamp,
    },
    QueryFinished(Finish),
    /// Data of a query was charged to its caller's daily budget, before it was sent.
    BudgetCharged {
        query_id: QueryId,
        rows: u64,
        bytes: u64,
    },
    QueryRefused {
        query: Box<Submission>,
        error_code: ErrorCode,
    },
    TokenRejected {
        client_ip: Option<IpAddr>,
        error_code: ErrorCode,
        reason: String,
    },
    /// A valid token was refused something other than a query.
    AccessRefused {
        actor: Actor,
        action: String,
        error_code: ErrorCode,
    },
    /// Refusals that came too fast to be logged one by one.
    RefusalsCounted {
        error_code: ErrorCode,
        count: u64,
        since: Timestamp,
    },
    /// `sha256` is the hash of the new revision's stored text.
    MappingsChanged {
        actor: Actor,
        revision: Revision,
        sha256: Hash,
        difference: Difference,
    },
    /// Someone asked for a role. If no event closes the request by `lapses_at`, it has lapsed.
    RequestOpened {
        request_id: RequestId,
        actor: Actor,
        source: SourceName,
        role: RoleName,
        duration_seconds: u64,
        reason: String,
        lapses_at: Timestamp,
        /// The hash of the role's settings, which must be the same at the approval.
        role_sha256: Hash,
    },
    /// If it has a `revision`, the next record is that `mappings_changed`, in the same commit.
    RequestApproved(Box<ClosedRequest>),
    RequestDenied(Box<ClosedRequest>),
    RequestWithdrawn(Box<ClosedRequest>),
    /// It is logged before the values are looked for, so not all of them need have been found.
    RevealRequested {
        #[serde(flatten)]
        disclosure: Box<Disclosure>,
        pseudonyms: Vec<String>,
    },
    PseudonymRequested {
        #[serde(flatten)]
        disclosure: Box<Disclosure>,
        domain: String,
    },
    /// It is logged before the person gets the pseudonym.
    PseudonymReturned {
        #[serde(flatten)]
        disclosure: Box<Disclosure>,
        pseudonym: String,
    },
    LogRead {
        actor: Actor,
        what: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[serde(deserialize_with = "lenient::read")]
        filter: Option<Box<QueryFilter>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        extended_filter: Option<Box<ExtendedFilter>>,
    },
    /// Every record up to and including `through` was deleted.
    LogPruned {
        through: Head,
        /// Every `key_changed` record pruned so far. They let an auditor who knows only an earlier
        /// key trust the current one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        key_changes: Vec<Record>,
        /// The last `mappings_changed` pruned so far, so that the mappings in force can be checked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        last_change: Option<LoggedChange>,
    },
    /// The old key signs this event, and `public_key` signs all later commits.
    KeyChanged {
        public_key: PublicKey,
    },
    /// Follows `key_changed` in the same transaction, and is signed by the new key.
    KeyConfirmed {
        previous_key: PublicKey,
    },
    /// A type that a later release added. It is chained like any other.
    #[serde(other)]
    Unknown,
}

/// A proxy's release, and the parts of its configuration that decide who has access.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConfigSummary {
    pub release: String,
    pub issuers: Vec<IssuerSummary>,
    pub roles: BTreeMap<SourceName, Vec<RoleName>>,
    #[serde(deserialize_with = "lenient::read")]
    pub admins: Vec<Selector>,
    #[serde(deserialize_with = "lenient::read")]
    pub auditors: Vec<Selector>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestRules>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(deserialize_with = "lenient::read")]
    pub revealers: BTreeMap<SourceName, Vec<Selector>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssuerSummary {
    pub name: IssuerName,
    pub issuer: String,
    pub audiences: Vec<String>,
    pub manage_audiences: Vec<String>,
}

/// A caller's identity, as the log records it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    pub issuer: IssuerName,
    pub subject: String,
    pub email: Option<String>,
    /// False if the caller could have chosen `email` themselves.
    pub email_verified: bool,
    pub client_id: Option<String>,
    #[schema(value_type = Option<String>)]
    pub client_ip: Option<IpAddr>,
    /// The issuer's `log_claims`, and the `act` chain of a delegated token.
    #[schema(value_type = Object)]
    pub claims: BTreeMap<String, Value>,
}

impl Actor {
    /// The name to show in a list: the email if it is verified, and otherwise the subject.
    pub fn name(&self) -> &str {
        self.email.as_deref().filter(|_| self.email_verified).unwrap_or(&self.subject)
    }
}

/// A caller's request, with what dq had determined about it when it was logged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Submission {
    pub query_id: QueryId,
    pub kind: QueryKind,
    #[serde(flatten)]
    pub actor: Actor,
    /// The mapping that granted the role.
    #[schema(value_type = Option<MappingFields>)]
    #[serde(default, deserialize_with = "lenient::read")]
    pub mapping: Option<Mapping>,
    pub revision: Option<Revision>,
    pub source: Option<SourceName>,
    pub role: Option<RoleName>,
    /// The SQL. It is empty for a schema listing, whose `params` hold the requested tables and
    /// search word.
    pub sql: String,
    pub params: Vec<Option<String>>,
    /// Which of `params`, counted from 1, were lists. Each of those is the text of a JSON array.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub list_params: Vec<usize>,
    pub reason: Option<String>,
    pub session: Option<String>,
    /// The tables that the SQL names, as it spells them.
    pub tables: Vec<TableName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<TableRead>,
    /// False if the query may have read more than `reads` lists, and in records of release 0.1.0.
    #[serde(default)]
    pub reads_complete: bool,
    /// Present if a refusal kept only the start of `sql`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_sql: Option<Original>,
    /// Present if a refusal kept only the start of `params`. It describes them as a JSON array.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_params: Option<Original>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

/// The size and hash of a text of which the log keeps only the start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Original {
    pub bytes: usize,
    pub sha256: Hash,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub query_id: QueryId,
    /// The `seq` of the query's `query_started` record.
    pub start_seq: u64,
    pub outcome: Outcome,
    pub error_code: Option<ErrorCode>,
    pub sqlstate: Option<String>,
    /// The number of rows sent to the caller, even if the query then failed. `bytes` is their size.
    pub rows: u64,
    pub bytes: u64,
    pub duration_ms: u64,
}

open_enum! {
    QueryKind {
        Query = "query",
        Export = "export",
        Explain = "explain",
        Schema = "schema",
    }
}

open_enum! {
    Outcome {
        Running = "running",
        Ok = "ok",
        /// dq refused the query, and never sent it to the database.
        Refused = "refused",
        Failed = "failed",
        Cancelled = "cancelled",
        /// The query started, but its proxy never logged how it ended.
        Unknown = "unknown",
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

parse_known!(Outcome, "an outcome");
parse_known!(QueryKind, "a kind");
