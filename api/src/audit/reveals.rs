//! What the log records about revealing. It never holds a value.

use serde::{Deserialize, Serialize};

use super::Actor;
use crate::SourceName;

/// Who asked for values or for a pseudonym, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Disclosure {
    pub actor: Actor,
    pub source: SourceName,
    pub reason: String,
}
