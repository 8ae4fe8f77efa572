//! The value of one placeholder.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a parameter must be a string, null or an array of strings")]
pub enum Param {
    /// Text, or NULL.
    Value(Option<String>),
    /// The values for `= ANY($1)` or `IN (?)`, whichever the dialect uses. A proxy before 0.2.0
    /// refuses it.
    List(Vec<String>),
}

impl Param {
    pub fn as_list(&self) -> Option<&[String]> {
        match self {
            Self::Value(_) => None,
            Self::List(values) => Some(values),
        }
    }

    /// Its one value, or each value of its list.
    pub fn values(&self) -> Vec<Option<&str>> {
        match self {
            Self::Value(value) => vec![value.as_deref()],
            Self::List(values) => values.iter().map(|value| Some(value.as_str())).collect(),
        }
    }
}

impl From<String> for Param {
    fn from(text: String) -> Self {
        Self::Value(Some(text))
    }
}
