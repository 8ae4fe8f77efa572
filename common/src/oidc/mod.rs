//! Signs a person in at an OpenID provider, for `dqctl` and for the console.
//!
//! Nothing here verifies a token. Only the proxy does that, on every request.

mod code_flow;
mod device_flow;
mod http;
mod provider;
mod tokens;

use dq_api::login::LoginClient;
use dq_api::{Error, ErrorCode};
use oauth2::RequestTokenError::ServerResponse;
use oauth2::basic::{
    BasicErrorResponse, BasicErrorResponseType, BasicRevocationErrorResponse,
    BasicTokenIntrospectionResponse,
};
use oauth2::{
    AuthType, ClientId, ClientSecret, EndpointNotSet, EndpointSet, RefreshToken, Scope,
    StandardRevocableToken, TokenUrl,
};
use serde::{Deserialize, Serialize};

pub use self::code_flow::{Callback, PendingSignIn};
pub use self::device_flow::DeviceCode;
pub use self::http::{ProviderClient, is_safe_to_fetch};
pub use self::provider::Provider;
pub use self::tokens::{Bearer, IssuedTokens};

/// The parameters that make a sign-in safe, which a client's `params` may not replace.
const RESERVED_PARAMS: [&str; 7] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "response_type",
    "scope",
    "state",
];

type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    tokens::TokenReply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

/// One client as it is registered at one provider.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Registration {
    pub provider: Provider,
    pub client: LoginClient,
}

#[derive(Debug)]
pub enum RefreshError {
    /// The provider will never accept this refresh token again.
    Ended(Error),
    Failed(Error),
}

impl Registration {
    pub async fn discover(
        http: &ProviderClient,
        issuer: &str,
        client: LoginClient,
    ) -> Result<Self, Error> {
        if let Some(name) = RESERVED_PARAMS.iter().find(|name| client.params.contains_key(**name)) {
            let message = format!("the login's `params` set `{name}`, which dq sets itself");
            return Err(ErrorCode::BadRequest
                .because(message)
                .with_hint("remove it from the proxy's configuration"));
        }
        Ok(Self { provider: Provider::discover(http, issuer).await?, client })
    }

    /// Exchanges a refresh token for new tokens. This is not cancel-safe: if the future is dropped,
    /// the provider may already have replaced `token`, and the new one is lost.
    pub async fn refresh(
        &self,
        http: &ProviderClient,
        token: &RefreshToken,
    ) -> Result<IssuedTokens, RefreshError> {
        use BasicErrorResponseType::{InvalidGrant, InvalidRequest, InvalidScope};

        let client = self.oauth_client();
        let request = || match self.resource() {
            Some(it) => client.exchange_refresh_token(token).add_extra_param("resource", it),
            None => client.exchange_refresh_token(token),
        };
        // Entra needs the scopes, to know which API the token is for. A provider that granted fewer
        // scopes than the login asked for refuses them, and gets a second request without any.
        let mut reply = request().add_scopes(self.scopes()).request_async(http).await;
        if let Err(ServerResponse(refusal)) = &reply
            && matches!(refusal.error(), InvalidScope | InvalidRequest)
        {
            reply = request().request_async(http).await;
        }
        reply.map(|reply| IssuedTokens::new(reply, self.client.token)).map_err(|error| {
            let ended = matches!(&error, ServerResponse(it) if *it.error() == InvalidGrant);
            let error = http::token_error(error);
            if ended { RefreshError::Ended(error) } else { RefreshError::Failed(error) }
        })
    }

    /// Asks the provider to revoke `token`. Returns false if the provider has no revocation
    /// endpoint.
    pub async fn revoke(&self, http: &ProviderClient, token: &str) -> Result<bool, Error> {
        let Some(endpoint) = &self.provider.revocation_endpoint else {
            return Ok(false);
        };
        // The request is built here, because the oauth2 crate refuses to revoke over plain HTTP
        // even on loopback.
        let LoginClient { client_id, client_secret, .. } = &self.client;
        let mut form = vec![("token", token), ("client_id", client_id)];
        let mut request = http.post(endpoint);
        match client_secret {
            Some(secret) if self.provider.takes_secret_in_body() => {
                form.push(("client_secret", secret));
            }
            Some(secret) => request = request.basic_auth(client_id, Some(secret)),
            None => {}
        }
        let status = http::send(request.form(&form)).await?.status();
        if !status.is_success() {
            return Err(ErrorCode::Unavailable.because(format!("the provider answered {status}")));
        }
        Ok(true)
    }

    fn oauth_client(&self) -> OAuthClient {
        let in_body = self.provider.takes_secret_in_body();
        let client = oauth2::Client::new(ClientId::new(self.client.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(self.provider.token_endpoint.clone()))
            .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
        match &self.client.client_secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        }
    }

    fn scopes(&self) -> impl Iterator<Item = Scope> {
        self.client.scopes.iter().cloned().map(Scope::new)
    }

    /// The `resource` parameter, which RFC 8707 requires again in each request for a token.
    fn resource(&self) -> Option<&str> {
        self.client.params.get("resource").map(String::as_str)
    }
}
