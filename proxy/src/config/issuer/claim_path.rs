//! The place of a claim in a token.

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a claim's name, or a list of names that leads to a nested claim")]
pub enum ClaimPath {
    /// The name of a top-level claim. A dot in it is part of the name.
    Name(String),
    Nested(Vec<String>),
}

impl ClaimPath {
    pub(super) fn audience() -> Self {
        Self::Name("aud".into())
    }

    pub(super) fn subject() -> Self {
        Self::Name("sub".into())
    }

    pub(super) fn email() -> Self {
        Self::Name("email".into())
    }

    pub(super) fn groups() -> Vec<Self> {
        vec![Self::Name("groups".into())]
    }

    pub fn steps(&self) -> &[String] {
        match self {
            Self::Name(name) => std::slice::from_ref(name),
            Self::Nested(names) => names,
        }
    }
}

impl std::fmt::Display for ClaimPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.steps().join("."))
    }
}
