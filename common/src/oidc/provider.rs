//! A provider's discovery document.

use dq_api::{Error, ErrorCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::http::{self, ProviderClient, is_safe_to_fetch};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provider {
    pub issuer: String,
    pub(super) authorization_endpoint: Option<Url>,
    pub(super) token_endpoint: Url,
    pub(super) device_authorization_endpoint: Option<Url>,
    pub(super) revocation_endpoint: Option<Url>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl Provider {
    pub(super) async fn discover(http: &ProviderClient, issuer: &str) -> Result<Self, Error> {
        let place = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let url = place.parse().ok().filter(is_safe_to_fetch).ok_or_else(|| not_https(issuer))?;
        let reply = http::send(http.get(&url)).await?;
        let unusable = |why: String| {
            ErrorCode::Unavailable
                .because(format!("{url} is no discovery document for a login: {why}"))
                .with_hint("the operator must check `issuer` in the proxy's configuration")
        };
        if !reply.status().is_success() {
            return Err(unusable(format!("it answered {}", reply.status())));
        }
        let provider: Self =
            serde_json::from_slice(reply.body()).map_err(|error| unusable(error.to_string()))?;
        provider.check(issuer)?;
        Ok(provider)
    }

    fn check(&self, expected: &str) -> Result<(), Error> {
        let issuer = &self.issuer;
        if issuer != expected {
            return Err(ErrorCode::BadRequest
                .because(format!("the provider calls itself `{issuer}`, not `{expected}`"))
                .with_hint(format!(
                    "the operator must set `issuer = \"{issuer}\"`: it is compared exactly, a trailing slash included"
                )));
        }
        let optional = [
            &self.authorization_endpoint,
            &self.device_authorization_endpoint,
            &self.revocation_endpoint,
        ];
        let mut endpoints = optional.into_iter().flatten().chain([&self.token_endpoint]);
        endpoints
            .find(|url| !is_safe_to_fetch(url))
            .map_or(Ok(()), |url| Err(not_https(url.as_str())))
    }

    pub(super) fn takes_secret_in_body(&self) -> bool {
        self.token_endpoint_auth_methods_supported.iter().any(|way| way == "client_secret_post")
    }
}

fn not_https(url: &str) -> Error {
    ErrorCode::BadRequest.because(format!(
        "the provider's address `{url}` is not an https URL (plain http is allowed on loopback only)"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ISSUER: &str = "https://idp.example/";

    fn provider_with(key: &str, value: &str) -> Provider {
        let mut document = json!({"issuer": ISSUER, "token_endpoint": "https://idp.example/token"});
        document[key] = value.into();
        serde_json::from_value(document).unwrap()
    }

    #[test]
    fn an_issuer_off_by_a_slash_is_told_the_right_spelling() {
        let provider = provider_with("issuer", ISSUER);
        assert_eq!(provider.check(ISSUER), Ok(()));
        let hint = provider.check("https://idp.example").unwrap_err().hint.unwrap();
        assert!(hint.contains("`issuer = \"https://idp.example/\"`"), "{hint}");
    }

    #[test]
    fn no_endpoint_may_be_in_the_clear_or_start_another_program() {
        for endpoint in ["authorization", "token", "device_authorization", "revocation"] {
            let check = |url| provider_with(&format!("{endpoint}_endpoint"), url).check(ISSUER);
            assert!(check("http://idp.example/x").is_err(), "{endpoint}");
            assert!(check("file:///Applications/Calculator.app").is_err(), "{endpoint}");
            assert_eq!(check("http://127.0.0.1:9/x"), Ok(()));
        }
    }
}
