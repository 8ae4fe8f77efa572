//! How records are chained and signed.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::{digest, signature};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Event, ExtendedIndex, Fact, QueryIndex};

/// The prefix of every signed message, so that a head's signature is valid for no other purpose.
const HEAD_CONTEXT: &[u8] = b"dq audit head v1\0";

macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub [u8; 32]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut digits = [0; 64];
                hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
                f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = hex::FromHexError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                hex::FromHex::from_hex(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = hex::FromHexError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(bytes: $name) -> Self {
                bytes.to_string()
            }
        }
    };
}

hex_bytes! {
    /// A SHA-256 hash, in hex.
    Hash
}
hex_bytes! {
    /// An Ed25519 public key, in hex.
    PublicKey
}

impl Hash {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut context = digest::Context::new(&digest::SHA256);
        parts.iter().for_each(|part| context.update(part));
        let mut hash = [0; 32];
        hash.copy_from_slice(context.finish().as_ref());
        Self(hash)
    }
}

impl PublicKey {
    /// The first 8 bytes of the key's hash, in hex.
    pub fn id(&self) -> String {
        hex::encode(&Hash::of(&[&self.0]).0[..8])
    }
}

/// A position in the chain. Its hash covers every record up to and including `seq`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Head {
    pub seq: u64,
    pub hash: Hash,
}

impl Head {
    /// The head of a log with no records.
    pub const EMPTY: Self = Self { seq: 0, hash: Hash([0; 32]) };

    #[must_use]
    pub fn extended_by(&self, event: &str) -> Self {
        let seq = self.seq.saturating_add(1);
        Self { seq, hash: Hash::of(&[&self.hash.0, &seq.to_be_bytes(), event.as_bytes()]) }
    }

    /// The bytes that are signed.
    pub fn message(&self) -> Vec<u8> {
        [HEAD_CONTEXT, &self.seq.to_be_bytes(), &self.hash.0].concat()
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once(':');
        let head = parts.and_then(|(seq, hash)| {
            Some(Self { seq: seq.parse().ok()?, hash: hash.parse().ok()? })
        });
        head.ok_or("write the record's number, a colon, and the 64 hex digits of its hash")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Signature {
    pub key_id: String,
    pub public_key: PublicKey,
    /// Ed25519, in hex.
    pub value: String,
}

impl Signature {
    /// Whether this is a valid signature of `head` by the key that it names. The caller must check
    /// that the key is trusted.
    pub fn covers(&self, head: &Head) -> bool {
        let key = signature::UnparsedPublicKey::new(&signature::ED25519, self.public_key.0);
        self.key_id == self.public_key.id()
            && hex::decode(&self.value)
                .is_ok_and(|value| key.verify(&head.message(), &value).is_ok())
    }
}

/// One line of `GET /v1/audit/events`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Record {
    pub seq: u64,
    /// The hash of the previous record.
    pub prev: Hash,
    pub hash: Hash,
    /// The event's exact JSON text, which is what the hash covers.
    pub event: String,
    /// The last record of every commit has a signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The search columns of the query that this event belongs to, if it belongs to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<QueryIndex>,
    /// Present with `index`, unless a program of release 0.1.0 served or exported the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extended_index: Option<ExtendedIndex>,
    /// True if the store has search rows, at or next to this record, that belong to no query.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stray_rows: bool,
}

impl Record {
    pub fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash }
    }

    /// The head that this record claims to extend.
    pub fn parent(&self) -> Head {
        Head { seq: self.seq.saturating_sub(1), hash: self.prev }
    }

    /// The signer and the content of this record, if its own hash and signature are valid. The
    /// check needs no other record.
    pub fn signed_fact(&self) -> Option<(PublicKey, Fact)> {
        let signature = self.signature.as_ref()?;
        let event: Event = serde_json::from_str(&self.event).ok()?;
        let head = self.head();
        (self.parent().extended_by(&self.event) == head && signature.covers(&head))
            .then_some((signature.public_key, event.fact))
    }
}
