//! The authorization code flow, with PKCE.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use dq_api::{Error, ErrorCode};
use oauth2::{
    AuthUrl, AuthorizationCode, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{IssuedTokens, ProviderClient, Registration, http};

/// The state of a sign-in while the person is at the provider. It must be kept secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct PendingSignIn {
    state: CsrfToken,
    verifier: PkceCodeVerifier,
    redirect: RedirectUrl,
}

/// The query string with which the provider sends the browser back.
#[derive(Debug, Deserialize)]
pub struct Callback {
    state: Option<CsrfToken>,
    code: Option<AuthorizationCode>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl PendingSignIn {
    /// Whether `callback` belongs to this sign-in. Any page can send a browser to the callback URL,
    /// but only the provider knows the state.
    pub fn matches_state(&self, callback: &Callback) -> bool {
        let expected = self.state.secret().as_bytes();
        let state = callback.state.as_ref().map(|state| state.secret().as_bytes());
        state.is_some_and(|state| verify_slices_are_equal(state, expected).is_ok())
    }
}

impl Registration {
    /// Returns the URL to send the person's browser to. The provider then sends the browser to
    /// `redirect`, with a [`Callback`].
    pub fn start_sign_in(&self, redirect: Url) -> Result<(Url, PendingSignIn), Error> {
        let endpoint = self.provider.authorization_endpoint.clone().ok_or_else(|| {
            ErrorCode::BadRequest.because("the provider offers no sign-in with a browser")
        })?;
        let redirect = RedirectUrl::from_url(redirect);
        let client = self.oauth_client().set_auth_uri(AuthUrl::from_url(endpoint));
        let client = client.set_redirect_uri(redirect.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(self.scopes())
            .set_pkce_challenge(challenge);
        for (name, value) in &self.client.params {
            request = request.add_extra_param(name, value);
        }
        // OpenID Connect requires a provider to ignore `offline_access` unless consent is
        // requested.
        let offline = self.client.scopes.iter().any(|scope| scope == "offline_access");
        if offline && !self.client.params.contains_key("prompt") {
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();
        Ok((url, PendingSignIn { state, verifier, redirect }))
    }

    pub async fn finish_sign_in(
        &self,
        http: &ProviderClient,
        pending: PendingSignIn,
        callback: Callback,
    ) -> Result<IssuedTokens, Error> {
        let refuse = |why: &str| ErrorCode::Unauthenticated.because(why);
        if !pending.matches_state(&callback) {
            return Err(refuse("this answer belongs to another sign-in"));
        }
        if callback.iss.is_some_and(|issuer| issuer != self.provider.issuer) {
            return Err(refuse("this answer comes from another provider"));
        }
        if let Some(code) = &callback.error {
            return Err(http::refusal(code, callback.error_description.as_deref()));
        }
        let code = callback.code.ok_or_else(|| refuse("the provider's answer holds no code"))?;
        let client = self.oauth_client().set_redirect_uri(pending.redirect);
        let mut request = client.exchange_code(code).set_pkce_verifier(pending.verifier);
        if let Some(resource) = self.resource() {
            request = request.add_extra_param("resource", resource);
        }
        let reply = request.request_async(http).await.map_err(http::token_error)?;
        Ok(IssuedTokens::new(reply, self.client.token))
    }
}
