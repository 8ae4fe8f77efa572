//! An issuer's public keys. Each is parsed separately, so that an unsupported key does not make the
//! others unusable.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, ensure};
use dq_api::audit::Hash;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde_json::Value;

const MAX_REMEMBERED_TOKENS: usize = 10_000;

pub struct KeySet {
    keys: Vec<Key>,
    /// The hashes of tokens that one of `keys` has signed. Each fetch of the keys makes a new set, so
    /// nothing here outlives a withdrawn key.
    signed_tokens: Mutex<HashSet<[u8; 32]>>,
}

struct Key {
    id: Option<String>,
    /// If the key names no algorithm, any algorithm of its family is accepted.
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

#[derive(Deserialize)]
struct Document {
    keys: Vec<Value>,
}

impl KeySet {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let document: Document = serde_json::from_str(json).context("it is not a JSON key set")?;
        let keys: Vec<Key> = document.keys.iter().filter_map(Key::for_signatures).collect();
        ensure!(!keys.is_empty(), "it holds no RSA, EC or Ed25519 key for signatures");
        Ok(Self { keys, signed_tokens: Mutex::default() })
    }

    pub fn has(&self, id: &str) -> bool {
        self.keys.iter().any(|key| key.id.as_deref() == Some(id))
    }

    /// Whether one of these keys has signed `token`, as `verify` finds. That takes longer than all
    /// other checks of a request, so a success is remembered for the token's exact text.
    pub fn has_signed(&self, token: &str, verify: impl FnOnce() -> bool) -> bool {
        let Hash(hash) = Hash::of(&[token.as_bytes()]);
        let remembered = || self.signed_tokens.lock().unwrap_or_else(PoisonError::into_inner);
        if remembered().contains(&hash) {
            return true;
        }
        if !verify() {
            return false;
        }
        let mut remembered = remembered();
        if remembered.len() >= MAX_REMEMBERED_TOKENS {
            remembered.clear();
        }
        remembered.insert(hash);
        true
    }

    /// The keys that may have signed a token with this header.
    pub fn candidates(
        &self,
        id: Option<&str>,
        algorithm: Algorithm,
    ) -> impl Iterator<Item = &DecodingKey> {
        self.keys
            .iter()
            .filter(move |key| id.zip(key.id.as_deref()).is_none_or(|(asked, own)| asked == own))
            .filter(move |key| key.algorithm.is_none_or(|own| own == algorithm))
            .map(|key| &key.key)
            .filter(move |key| key.family() == algorithm.family())
    }
}

impl Key {
    fn for_signatures(jwk: &Value) -> Option<Self> {
        let field = |name: &str| jwk.get(name).and_then(Value::as_str);
        let operations = jwk.get("key_ops").and_then(Value::as_array);
        let verifies =
            operations.is_none_or(|all| all.iter().any(|it| it == "verify" || it == "sign"));
        if !verifies || field("use").is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let key = match (field("kty")?, field("crv")) {
            ("RSA", _) => DecodingKey::from_rsa_components(field("n")?, field("e")?),
            ("EC", Some("P-256" | "P-384")) => {
                DecodingKey::from_ec_components(field("x")?, field("y")?)
            }
            ("OKP", Some("Ed25519")) => DecodingKey::from_ed_components(field("x")?),
            _ => return None,
        };
        Some(Self {
            id: field("kid").map(String::from),
            algorithm: field("alg").map(str::parse).transpose().ok()?,
            key: key.ok()?,
        })
    }
}
