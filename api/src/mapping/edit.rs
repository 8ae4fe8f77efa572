//! `POST /v1/mappings/edit`: one edit of the mappings, and the proxy's review of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Difference, Mapping, MappingFields, Selector};
use crate::open_enum::open_enum;
use crate::{Revision, RoleName, SourceName};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EditRequest {
    pub edit: Edit,
    /// The revision that the edit was decided on. Without it, the edit applies to the newest.
    pub revision: Option<Revision>,
    /// Allows the edit to lift, narrow or shorten a block. The edit `unblock` always may.
    #[serde(default)]
    pub unblock: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    /// Gives a role.
    Add(NewGrant),
    /// Refuses the callers everything. It replaces a block that they are already under.
    Block {
        #[schema(value_type = Object)]
        who: Selector,
        expires_at: Option<Timestamp>,
        /// Without it, the note of the block that is replaced is kept.
        note: Option<String>,
    },
    /// Replaces the mapping `from`, which must be stored exactly as it is given.
    Change {
        #[schema(value_type = MappingFields)]
        from: Box<Mapping>,
        #[schema(value_type = MappingFields)]
        to: Box<Mapping>,
        /// Raises the priority until the role is the default.
        #[serde(default)]
        default: bool,
    },
    /// Takes away the role that fits the description.
    Remove {
        #[schema(value_type = Object)]
        who: Selector,
        source: Option<SourceName>,
        role: Option<RoleName>,
        /// If several fit, removes them all.
        #[serde(default)]
        all: bool,
    },
    /// Lifts the block that fits the description.
    Unblock {
        #[schema(value_type = Object)]
        who: Selector,
        /// If several fit, lifts them all.
        #[serde(default)]
        all: bool,
    },
    /// Removes one mapping, which must be stored exactly as it is given.
    #[schema(value_type = MappingFields)]
    RemoveExactly(Mapping),
    /// Replaces the whole set, as `PUT /v1/mappings` does.
    #[schema(value_type = Vec<MappingFields>)]
    ReplaceAll(Vec<Mapping>),
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGrant {
    #[schema(value_type = Object)]
    pub who: Selector,
    pub source: SourceName,
    pub role: RoleName,
    /// Without it, the proxy chooses a priority that leaves every caller's default as it is.
    pub priority: Option<i32>,
    /// Has the proxy choose a priority that makes this role the default. It excludes `priority`.
    #[serde(default)]
    pub default: bool,
    pub expires_at: Option<Timestamp>,
    pub note: Option<String>,
    /// Allows it to replace a mapping that gives the same callers this role on other terms. That
    /// mapping's priority and note are kept unless new ones are given.
    #[serde(default)]
    pub replace: bool,
}

/// What an edit changes, and what its author should know about that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Review {
    /// The revision that the difference is from.
    pub decided_on: Revision,
    #[serde(flatten)]
    pub difference: Difference,
    /// Sentences that say which role is the default, for callers who may have several.
    pub defaults: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Review {
    pub fn lifts_a_block(&self) -> bool {
        self.warnings.iter().any(|warning| warning.kind == WarningKind::LiftsBlock)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

open_enum! {
    /// Why an edit may not do what its author expects.
    WarningKind {
        /// The name will probably match nobody.
        UnlikelyName = "unlikely_name",
        /// A mapping for the same callers and role is dropped.
        ReplacesTwin = "replaces_twin",
        /// Another mapping has the same effect for these callers.
        Redundant = "redundant",
        /// A block applies to these callers, or may.
        Blocked = "blocked",
        LiftsBlock = "lifts_block",
        /// Some callers have no default role, now or after an expiry.
        Tie = "tie",
        /// The edit is too large for every mapping to be examined.
        Incomplete = "incomplete",
    }
}

impl WarningKind {
    pub fn because(self, message: impl Into<String>) -> Warning {
        Warning { kind: self, message: message.into() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct EditReply {
    #[serde(flatten)]
    pub review: Review,
    /// The revision that holds the edit. It is null if the mappings already said this.
    pub saved_as: Option<Revision>,
    /// Whether an earlier request of this admin had already saved this edit.
    pub repeated: bool,
}
