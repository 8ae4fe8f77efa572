//! The set of mappings as a client reads it from the proxy, which may be of a later release.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Mapping, Mappings};
use crate::audit::Hash;
use crate::{Revision, lenient};

/// A reply that holds [`Mappings`]. Unlike that type, it accepts unknown fields, and keeps those
/// of each mapping in [`Mapping::unknown_fields`].
#[derive(Debug)]
pub struct MappingsReply {
    pub state: Mappings,
    /// Computed from the text as it arrived, since a later release may order the fields otherwise.
    pub digest: MappingsDigest,
}

/// What the verifier needs to compare the mappings in force with the audit log.
#[derive(Debug, Clone, Copy)]
pub struct MappingsDigest {
    pub revision: Revision,
    /// The hash of the list of mappings, as compact JSON.
    pub sha256: Hash,
}

impl MappingsDigest {
    fn new(revision: Revision, json: &[u8]) -> Self {
        Self { revision, sha256: Hash::of(&[json]) }
    }

    pub fn has_no_mappings(&self) -> bool {
        self.sha256 == Hash::of(&[b"[]"])
    }
}

impl From<&Mappings> for MappingsDigest {
    fn from(state: &Mappings) -> Self {
        Self::new(state.revision, &serde_json::to_vec(&state.mappings).unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for MappingsReply {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Wire {
            revision: Revision,
            mappings: Box<RawValue>,
        }
        let Wire { revision, mappings: text } = Wire::deserialize(input)?;
        let mappings: Vec<Mapping> = lenient::read(&*text).map_err(serde::de::Error::custom)?;
        let digest = MappingsDigest::new(revision, text.get().as_bytes());
        Ok(Self { state: Mappings { revision, mappings }, digest })
    }
}
