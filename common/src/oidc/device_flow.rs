//! The device flow, for a machine that has no browser.

use std::time::Duration;

use dq_api::{Error, ErrorCode};
use oauth2::{
    DeviceAuthorizationUrl, PkceCodeChallenge, PkceCodeVerifier,
    StandardDeviceAuthorizationResponse,
};

use super::{IssuedTokens, ProviderClient, Registration, http};

/// The shortest time between polls, even if the provider asks for an interval of zero.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct DeviceCode {
    reply: StandardDeviceAuthorizationResponse,
    verifier: PkceCodeVerifier,
}

impl DeviceCode {
    /// The page at which the person enters, or confirms, the [`user_code`](Self::user_code).
    pub fn page(&self) -> &str {
        let complete = self.reply.verification_uri_complete();
        complete.map_or(self.reply.verification_uri().as_str(), |page| page.secret())
    }

    pub fn user_code(&self) -> &str {
        self.reply.user_code().secret()
    }
}

impl Registration {
    pub async fn start_device_sign_in(&self, http: &ProviderClient) -> Result<DeviceCode, Error> {
        let endpoint = self.provider.device_authorization_endpoint.clone().ok_or_else(|| {
            ErrorCode::BadRequest
                .because("the provider does not offer the device flow")
                .with_hint("sign in without --device")
        })?;
        let endpoint = DeviceAuthorizationUrl::from_url(endpoint);
        let client = self.oauth_client().set_device_authorization_url(endpoint);
        // The device flow's standard has no PKCE, but Keycloak demands it of a client that enforces
        // PKCE. OAuth requires other providers to ignore parameters that they do not know.
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client
            .exchange_device_code()
            .add_scopes(self.scopes())
            .add_extra_param("code_challenge", challenge.as_str())
            .add_extra_param("code_challenge_method", challenge.method().as_str());
        for (name, value) in &self.client.params {
            request = request.add_extra_param(name, value);
        }
        let reply = request.request_async(http).await.map_err(http::token_error)?;
        Ok(DeviceCode { reply, verifier })
    }

    /// Waits until the person has answered, or the code has expired.
    pub async fn finish_device_sign_in(
        &self,
        http: &ProviderClient,
        code: &DeviceCode,
    ) -> Result<IssuedTokens, Error> {
        let client = self.oauth_client();
        let mut request = client
            .exchange_device_access_token(&code.reply)
            .add_extra_param("code_verifier", code.verifier.secret());
        if let Some(resource) = self.resource() {
            request = request.add_extra_param("resource", resource);
        }
        let wait = |interval: Duration| tokio::time::sleep(interval.max(MIN_POLL_INTERVAL));
        let reply = request.request_async(http, wait, None).await.map_err(http::token_error)?;
        Ok(IssuedTokens::new(reply, self.client.token))
    }
}
