//! The claims of a token whose signature has been checked. Reading them tolerates the ways in which
//! providers differ.

use dq_api::mapping::{ExpectedClaim, ExpectedClaims};
use serde_json::{Map, Value};

use crate::config::ClaimPath;

const MAX_QUOTE_LENGTH: usize = 200;
/// The claims that name the client in RFC 9068, OpenID Connect, Okta and Entra's v1 tokens.
const CLIENT_ID_CLAIMS: [&str; 4] = ["client_id", "azp", "cid", "appid"];

#[derive(Debug, Clone)]
pub struct Claims(Map<String, Value>);

impl Claims {
    pub(super) fn new(claims: Map<String, Value>) -> Self {
        Self(claims)
    }

    pub fn all(&self) -> &Map<String, Value> {
        &self.0
    }

    pub fn named(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn at(&self, path: &ClaimPath) -> Option<&Value> {
        let (first, rest) = path.steps().split_first()?;
        rest.iter().try_fold(self.0.get(first)?, |value, step| value.get(step))
    }

    /// The claim's string, or the strings in its list. Values of other types are ignored.
    pub fn texts(&self, path: &ClaimPath) -> impl Iterator<Item = &str> {
        texts(self.at(path))
    }

    /// Every name that the token gives to the client that asked for it.
    pub fn client_ids(&self) -> impl Iterator<Item = &str> {
        CLIENT_ID_CLAIMS.iter().flat_map(|name| texts(self.named(name))).filter(|id| !id.is_empty())
    }

    /// Whether the claim is `true`, as a boolean or as a string.
    pub fn is_true(&self, name: &str) -> bool {
        self.named(name).is_some_and(|value| value == true || value == "true")
    }

    /// The name of the first claim in `expected` that is missing or has another value.
    pub fn first_unmet<'a>(&self, expected: &'a ExpectedClaims) -> Option<&'a str> {
        first_unmet(&self.0, expected)
    }
}

pub(super) fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = match claim {
        Some(Value::Array(items)) => items.as_slice(),
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    };
    items.iter().filter_map(Value::as_str)
}

pub fn first_unmet<'a>(
    claims: &Map<String, Value>,
    expected: &'a ExpectedClaims,
) -> Option<&'a str> {
    let is_met = |name: &str, wanted| claims.get(name).is_some_and(|found| meets(found, wanted));
    expected.iter().find(|(name, wanted)| !is_met(name, wanted)).map(|(name, _)| name.as_str())
}

fn meets(found: &Value, wanted: &ExpectedClaim) -> bool {
    let wanted = match (found, wanted) {
        (Value::Array(items), _) => return items.iter().any(|item| meets(item, wanted)),
        (Value::Object(inner), ExpectedClaim::Nested(expected)) => {
            return first_unmet(inner, expected).is_none();
        }
        (_, ExpectedClaim::Nested(_)) => return false,
        (_, ExpectedClaim::Text(text)) => text.clone(),
        (_, ExpectedClaim::Number(number)) => number.to_string(),
        (_, ExpectedClaim::Flag(flag)) => flag.to_string(),
    };
    match found {
        Value::String(text) => *text == wanted,
        Value::Number(number) => number.to_string() == wanted,
        Value::Bool(flag) => flag.to_string() == wanted,
        _ => false,
    }
}

/// Shortens, quotes and escapes text from a token, so that it is safe in a message and in the log.
pub fn quoted(text: &str) -> String {
    format!("{:?}", dq_api::text::shorten(text, MAX_QUOTE_LENGTH))
}
