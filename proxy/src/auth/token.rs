//! A parsed JWT. Its claims become available only by checking its signature.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dq_api::Error;
use dq_api::limits::MAX_TOKEN_BYTES;
use jsonwebtoken::{Algorithm, AlgorithmFamily};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::claims::{Claims, quoted};
use super::key_set::KeySet;
use super::refuse;

pub const PROVIDER_API_HINT: &str = "this token is for the provider's own API, so the issuer's \
    `login` must ask for dq's audience, or use the ID token (`token = \"id\"`)";
const MICROSOFT_GRAPH: [&str; 2] =
    ["00000003-0000-0000-c000-000000000000", "https://graph.microsoft.com"];

/// `jku`, `x5u` and `jwk` are ignored, because a token must not choose the key that verifies it.
#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<Value>,
}

pub struct Token<'a> {
    text: &'a str,
    signed_text: &'a str,
    signature: &'a str,
    algorithm: Algorithm,
    key_id: Option<String>,
    claims: Map<String, Value>,
}

impl<'a> Token<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(refuse(format!("the token is larger than {MAX_TOKEN_BYTES} bytes"))
                .with_hint("have the provider send fewer groups"));
        }
        let parts: Vec<&str> = text.splitn(6, '.').collect();
        let (header, claims, signature) = match parts[..] {
            [header, claims, signature] => (header, claims, signature),
            [_, _, _, _, _] => return Err(encrypted()),
            _ => return Err(opaque()),
        };
        let header: Header = decode(header).ok_or_else(opaque)?;
        if header.crit.is_some() {
            return Err(refuse("the token's header needs an extension (`crit`) that dq lacks"));
        }
        Ok(Self {
            text,
            signed_text: text.rsplit_once('.').map_or(text, |(signed, _)| signed),
            signature,
            algorithm: asymmetric(&header.alg)?,
            key_id: header.kid,
            claims: decode(claims)
                .ok_or_else(|| refuse("the token's claims are not a JSON object"))?,
        })
    }

    /// The `iss` claim. It is not yet verified, so use it only to find the issuer's keys.
    pub fn unverified_issuer(&self) -> Option<&Value> {
        self.claims.get("iss")
    }

    /// Whether the token may be signed by a key that is newer than `keys`.
    pub fn may_need_newer(&self, keys: &KeySet) -> bool {
        match &self.key_id {
            Some(id) => !keys.has(id),
            None => !self.is_signed_by(keys),
        }
    }

    pub fn verify(self, keys: &KeySet) -> Result<Claims, Error> {
        if self.is_signed_by(keys) {
            return Ok(Claims::new(self.claims));
        }
        let hint = if self.is_for_provider_api() {
            PROVIDER_API_HINT
        } else {
            "a person must sign in again"
        };
        Err(match self.key_id.filter(|id| !keys.has(id)) {
            Some(id) => refuse(format!(
                "the token's signing key {} is not one of its issuer's",
                quoted(&id)
            )),
            None => refuse("the token's signature is wrong"),
        }
        .with_hint(hint))
    }

    /// The access tokens of Okta's org server and of Microsoft Graph are JWTs that may not verify
    /// with the published keys. The claims are unverified here, so this only chooses a hint.
    fn is_for_provider_api(&self) -> bool {
        let issuer = self.unverified_issuer().and_then(Value::as_str);
        let audience = self.claims.get("aud").and_then(Value::as_str);
        audience.is_some_and(|it| Some(it) == issuer || MICROSOFT_GRAPH.contains(&it))
    }

    fn is_signed_by(&self, keys: &KeySet) -> bool {
        let verifies = |key| {
            let text = self.signed_text.as_bytes();
            jsonwebtoken::crypto::verify(self.signature, text, key, self.algorithm).unwrap_or(false)
        };
        let mut candidates = keys.candidates(self.key_id.as_deref(), self.algorithm);
        keys.has_signed(self.text, || candidates.any(verifies))
    }
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

/// HMAC algorithms are refused, because whoever can verify a token with a shared secret can also
/// forge one.
fn asymmetric(name: &str) -> Result<Algorithm, Error> {
    let algorithm = name.parse::<Algorithm>().ok();
    algorithm.filter(|algorithm| algorithm.family() != AlgorithmFamily::Hmac).ok_or_else(|| {
        refuse(format!("the token's algorithm {} is not allowed", quoted(name)))
            .with_hint("have the provider sign with RS256, PS256, ES256 or EdDSA")
    })
}

fn opaque() -> Error {
    refuse("the token is opaque or damaged: it is not a signed JWT").with_hint(
        "have the provider issue JWT access tokens, or use its ID token (`token = \"id\"` in the issuer's `login`)",
    )
}

fn encrypted() -> Error {
    refuse("the token is encrypted, and dq reads signed JWTs only").with_hint(
        "ask for dq's audience at login (for Auth0, `params = { audience = \"…\" }` in the issuer's `login`)",
    )
}
