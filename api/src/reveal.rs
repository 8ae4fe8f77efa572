//! `POST /v1/reveal` and `POST /v1/pseudonym`. The types that hold a value have no `Debug`, so that
//! none can reach a log by accident.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::limits::MAX_PSEUDONYMS;
use crate::masks::{Domain, Pseudonym};
use crate::{Error, ErrorCode, SourceName};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RevealRequest {
    pub source: SourceName,
    pub reason: String,
    pub pseudonyms: BTreeSet<Pseudonym>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RevealReply {
    #[schema(value_type = BTreeMap<String, String>)]
    pub values: BTreeMap<Pseudonym, String>,
    /// The pseudonyms whose value is in no masked column of the source.
    pub unknown: Vec<Pseudonym>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PseudonymRequest {
    pub source: SourceName,
    pub reason: String,
    pub domain: Domain,
    /// The exact text, as the database prints it.
    pub value: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PseudonymReply {
    pub pseudonym: Pseudonym,
}

impl RevealRequest {
    pub fn check_size(&self) -> Result<(), Error> {
        let count = self.pseudonyms.len();
        if count <= MAX_PSEUDONYMS {
            return Ok(());
        }
        Err(ErrorCode::TooLarge
            .because(format!("there are {count} pseudonyms, and the limit is {MAX_PSEUDONYMS}"))
            .with_hint("reveal a part at a time"))
    }
}
