//! What a list or a count of queries leaves out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ErrorCode;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Omissions {
    /// Present in a search by table or column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<Unjudged>,
    /// For each error code, the refusals in the searched time that were only counted. They have no
    /// record, so their callers and their SQL are unknown.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, u64>)]
    pub only_counted: BTreeMap<ErrorCode, u64>,
}

/// The queries that meet the other conditions and may have read the table or the column, although
/// their `reads` do not say so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Unjudged {
    pub queries: u64,
    /// False if counting was stopped early, so that there may be more.
    pub is_exact: bool,
}

impl Unjudged {
    /// The sentence for a person, or `None` if every query was judged.
    pub fn describe(self) -> Option<String> {
        let subject = match (self.queries, self.is_exact) {
            (0, true) => return None,
            (0, false) => "older queries".into(),
            (1, true) => "1 other query".into(),
            (count, true) => format!("{count} other queries"),
            (count, false) => format!("{count} or more other queries"),
        };
        Some(format!(
            "{subject} could not be judged, and may have read it: the log's list of what was read is incomplete"
        ))
    }
}

impl Omissions {
    /// The sentence about `only_counted` for a person, or `None` if it is empty.
    pub fn describe_only_counted(&self) -> Option<String> {
        let parts = self.only_counted.iter().map(|(code, count)| format!("{count} as {code}"));
        let parts = parts.collect::<Vec<_>>().join(" and ");
        (!parts.is_empty()).then(|| {
            format!("more requests were refused in this time and only counted, with no record of their callers: {parts}")
        })
    }
}
