//! The input and the result of verifying a log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Hash, Head, PublicKey, Signature};
use crate::Revision;
use crate::mapping::MappingsDigest;

/// What the auditor knows from outside the store. Without it, a log that was cut short or
/// replaced as a whole still verifies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    pub public_key: Option<PublicKey>,
    pub head: Option<Head>,
}

/// `GET /v1/audit/head`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignedHead {
    pub head: Head,
    pub signature: Signature,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "result", rename_all = "lowercase")]
pub enum Verdict {
    Whole(Verified),
    Broken(Broken),
}

impl From<Result<Verified, Broken>> for Verdict {
    fn from(result: Result<Verified, Broken>) -> Self {
        result.map_or_else(Self::Broken, Self::Whole)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Verified {
    /// The first record that was checked. Earlier records were pruned, or precede the anchor's
    /// head.
    pub first_seq: u64,
    pub head: Head,
    /// The key that signs the next commit.
    pub public_key: PublicKey,
    /// The last change of the mappings among the records checked.
    pub last_change: Option<LoggedChange>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LoggedChange {
    pub seq: u64,
    pub revision: Revision,
    pub sha256: Hash,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("record {seq}: {problem}")]
pub struct Broken {
    pub seq: u64,
    pub problem: String,
}

pub(super) fn broken<T>(seq: u64, problem: impl Into<String>) -> Result<T, Broken> {
    Err(Broken { seq, problem: problem.into() })
}

impl Verified {
    /// Checks that the mappings in force are the ones that the log recorded, and were not written
    /// directly into the store. `before` and `after` are the mappings in force before and after the
    /// log was read, since an admin may change them meanwhile.
    pub fn with_mappings(
        self,
        before: impl Into<MappingsDigest>,
        after: impl Into<MappingsDigest>,
    ) -> Result<Self, Broken> {
        let (before, after) = (before.into(), after.into());
        let is_logged = |state: MappingsDigest| match self.last_change {
            Some(last) => (last.revision, last.sha256) == (state.revision, state.sha256),
            None => state.has_no_mappings(),
        };
        let came_between =
            |last: LoggedChange| before.revision < last.revision && last.revision < after.revision;
        if is_logged(before) || is_logged(after) || self.last_change.is_some_and(came_between) {
            return Ok(self);
        }
        let problem = format!(
            "the mappings in force, revision {}, are not those that the log has from here on",
            after.revision
        );
        broken(self.last_change.map_or(1, |last| last.seq), problem)
    }
}
