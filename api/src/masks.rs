//! Pseudonyms, which stand for the values of masked columns.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

/// A pseudonym ends in this many hex digits, which are the start of an HMAC-SHA-256.
pub const HASH_DIGITS: usize = 16;
pub const MAX_DOMAIN_BYTES: usize = 32;

/// A kind of value, such as `email`. Equal values of one domain and source have the same pseudonym.
///
/// It holds only `a-z`, `0-9` and `_`, so it needs no escaping in SQL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Domain(String);

/// A domain, `_` and the hex digits, such as `email_500b39d25caa8822`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pseudonym {
    domain: Domain,
    hash: u64,
}

impl Domain {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Domain {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_valid = name.len() <= MAX_DOMAIN_BYTES
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        is_valid.then(|| Self(name.into())).ok_or_else(|| {
            format!(
                "a domain is a name such as `email`: a letter, and then a-z, 0-9 or _, in lower \
                 case and at most {MAX_DOMAIN_BYTES} in all"
            )
        })
    }
}

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Pseudonym {
    pub fn domain(&self) -> &Domain {
        &self.domain
    }
}

impl PartialSchema for Pseudonym {
    fn schema() -> RefOr<Schema> {
        String::schema()
    }
}

impl ToSchema for Pseudonym {}

impl FromStr for Pseudonym {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(domain, digits): (&str, &str)| {
            let is_hex = digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            let hash = u64::from_str_radix(digits, 16).ok();
            let hash = hash.filter(|_| is_hex && digits.len() == HASH_DIGITS)?;
            Some(Self { domain: domain.parse().ok()?, hash })
        };
        let error = "a pseudonym is a domain, `_` and 16 hex digits";
        text.rsplit_once('_').and_then(parse).ok_or(error)
    }
}

impl TryFrom<String> for Pseudonym {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Pseudonym> for String {
    fn from(pseudonym: Pseudonym) -> Self {
        pseudonym.to_string()
    }
}

impl fmt::Display for Pseudonym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{:0HASH_DIGITS$x}", self.domain, self.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_form_is_a_pseudonym() {
        for text in ["email_000b39d25caa8822", "card_number_2_ffffffffffffffff"] {
            assert_eq!(text.parse::<Pseudonym>().unwrap().to_string(), text);
        }
        for text in ["email_00b39d25caa8822", "email_+00b39d25caa8822", "_500b39d25caa8822"] {
            assert!(text.parse::<Pseudonym>().is_err(), "{text}");
        }
    }
}
