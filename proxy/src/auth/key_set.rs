//! An issuer's public keys. Each is parsed separately, so that an unsupported key does not make the
//! others unusable.

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde_json::Value;

pub struct KeySet(Vec<Key>);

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
        Ok(Self(keys))
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.iter().any(|key| key.id.as_deref() == Some(id))
    }

    /// The keys that may have signed a token with this header.
    pub fn candidates(
        &self,
        id: Option<&str>,
        algorithm: Algorithm,
    ) -> impl Iterator<Item = &DecodingKey> {
        self.0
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
