//! The tokens that a provider issues after a sign-in or a refresh.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dq_api::login::TokenKind;
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use oauth2::basic::BasicTokenType;
use oauth2::{AccessToken, ExtraTokenFields, RefreshToken, StandardTokenResponse, TokenResponse};
use serde::{Deserialize, Serialize};

/// The lifetime of a token whose provider does not state one.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// A token is replaced this long before it expires, or at half its life if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(2 * 60);
const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(15);

pub(super) type TokenReply = StandardTokenResponse<IdToken, BasicTokenType>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct IdToken {
    id_token: Option<AccessToken>,
}

impl ExtraTokenFields for IdToken {}

#[derive(Debug)]
pub struct IssuedTokens {
    /// The token for dq. Even if this is an error, `refresh_token` must be saved, because the
    /// provider may have revoked the previous one.
    pub bearer: Result<Bearer, Error>,
    pub refresh_token: Option<RefreshToken>,
}

/// The token that is sent to dq.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bearer {
    token: AccessToken,
    renew_at: Timestamp,
    pub expires_at: Timestamp,
}

impl IssuedTokens {
    pub(super) fn new(reply: TokenReply, kind: TokenKind) -> Self {
        let token = match kind {
            TokenKind::Access => Ok(reply.access_token()),
            TokenKind::Id => reply.extra_fields().id_token.as_ref().ok_or_else(|| {
                ErrorCode::Unauthenticated
                    .because("the provider gave no ID token")
                    .with_hint("with `token = \"id\"`, the login's `scopes` must hold `openid`")
            }),
        };
        Self {
            bearer: token.map(|token| Bearer::new(token.secret(), reply.expires_in())),
            refresh_token: reply.refresh_token().cloned(),
        }
    }
}

impl Bearer {
    /// Wraps a token that was issued just now. It expires at its own `exp` or after `lifetime`,
    /// whichever comes first.
    pub fn new(token: &str, lifetime: Option<Duration>) -> Self {
        let now = Timestamp::now();
        let after = |lifetime| now.checked_add(lifetime).unwrap_or(Timestamp::MAX);
        let stated = expiry_of(token).into_iter().chain(lifetime.map(after)).min();
        let expires_at = stated.unwrap_or_else(|| after(ASSUMED_LIFETIME));
        let left = Duration::try_from(expires_at.duration_since(now)).unwrap_or_default();
        let renew_at = after(left - RENEWAL_MARGIN.min(left / 2));
        Self { token: AccessToken::new(token.to_owned()), renew_at, expires_at }
    }

    pub fn secret(&self) -> &str {
        self.token.secret()
    }

    pub fn is_due(&self) -> bool {
        self.renew_at <= Timestamp::now()
    }

    /// Delays the next renewal after one has failed, so that not every request waits for a provider
    /// that is down.
    pub fn postpone_renewal(&mut self) {
        let later = Timestamp::now().checked_add(RENEWAL_RETRY_DELAY).unwrap_or(Timestamp::MAX);
        self.renew_at = later.min(self.expires_at);
    }

    pub fn is_expired(&self) -> bool {
        self.expires_at <= Timestamp::now()
    }
}

/// Reads the `exp` of a JWT without verifying the token. Use it only to plan a refresh.
fn expiry_of(token: &str) -> Option<Timestamp> {
    #[derive(Deserialize)]
    struct Claims {
        exp: f64,
    }
    let payload = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let Claims { exp } = serde_json::from_slice(&payload).ok()?;
    Timestamp::from_second(exp as i64).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expiring_in(seconds: i64) -> String {
        let claims = json!({"exp": Timestamp::now().as_second() + seconds});
        format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(claims.to_string()))
    }

    fn margin(bearer: &Bearer) -> i64 {
        bearer.expires_at.duration_since(bearer.renew_at).as_secs()
    }

    #[test]
    fn a_token_is_due_before_it_expires_but_not_at_once() {
        assert_eq!(margin(&Bearer::new(&expiring_in(3600), None)), 120);
        assert_eq!(margin(&Bearer::new("opaque", Some(Duration::from_secs(60)))), 30);
        assert!(!Bearer::new("opaque", None).is_due());
    }

    #[test]
    fn an_id_token_can_expire_before_the_access_token_beside_it() {
        let bearer = Bearer::new(&expiring_in(-5), Some(Duration::from_secs(3600)));
        assert!(bearer.is_due() && bearer.is_expired());
    }

    #[test]
    fn absurd_lifetimes_do_not_overflow() {
        assert!(!Bearer::new(&expiring_in(i64::MAX / 2), Some(Duration::MAX)).is_due());
    }

    #[test]
    fn a_reply_without_the_id_token_keeps_its_refresh_token() {
        let reply = json!({"access_token": "a", "token_type": "Bearer", "refresh_token": "r"});
        let grant = IssuedTokens::new(serde_json::from_value(reply).unwrap(), TokenKind::Id);
        assert_eq!(grant.refresh_token.unwrap().secret(), "r");
        assert_eq!(grant.bearer.unwrap_err().message, "the provider gave no ID token");
    }
}
