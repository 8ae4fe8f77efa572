//! The `local` issuer, whose tokens dq signs itself, for people with no identity provider yet.

use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Purpose;
use crate::config::Config;
use crate::key_file::PrivateKey;

pub const NAME: &str = "local";

/// What a token of the `local` issuer is to say.
pub struct TokenSpec<'a> {
    pub subject: &'a str,
    pub email: Option<&'a str>,
    pub groups: &'a [String],
    pub purpose: Purpose,
    pub lifetime: Duration,
}

pub fn sign(config: &Config, spec: &TokenSpec<'_>) -> anyhow::Result<String> {
    const MISSING: &str =
        "the configuration has no `local` issuer: `dq-proxy init --local` adds one";
    let issuer = config.issuer(&NAME.into()).context(MISSING)?;
    let key = PrivateKey::load(issuer.signing_key_file.as_ref().context(MISSING)?)?;
    let audience = match spec.purpose {
        Purpose::Query => issuer.audiences.first().context("the `local` issuer has no `audiences`"),
        Purpose::Manage => {
            issuer.manage_audiences.first().context("the `local` issuer has no `manage_audiences`")
        }
    }?;
    let now = Timestamp::now();
    let expires_at = now.checked_add(spec.lifetime).context("the lifetime is too long")?;
    let mut claims = json!({
        "iss": issuer.issuer,
        "aud": audience,
        "sub": spec.subject,
        "groups": spec.groups,
        "iat": now.as_second(),
        "exp": expires_at.as_second(),
    });
    if let Some(email) = spec.email {
        claims["email"] = email.into();
        claims["email_verified"] = true.into();
    }
    let header = json!({ "alg": "EdDSA", "typ": "JWT", "kid": key.public_key().id() });
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let signed_text = format!("{}.{}", encode(header), encode(claims));
    let signature = BASE64_URL_SAFE_NO_PAD.encode(key.sign(signed_text.as_bytes()));
    Ok(format!("{signed_text}.{signature}"))
}

/// The JSON key set with the public half of `key`, as a provider would publish it.
pub(super) fn key_set(key: &PrivateKey) -> String {
    let public_key = key.public_key();
    let x = BASE64_URL_SAFE_NO_PAD.encode(public_key.0);
    json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "kid": public_key.id(), "x": x }] })
        .to_string()
}
