//! Decides whether a token may query or manage.

use dq_api::Error;

use super::claims::{Claims, quoted, texts};
use super::refuse;
use super::token::PROVIDER_API_HINT;
use crate::config::Issuer;

/// What a token is for. No token is for both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Query,
    Manage,
}

impl Purpose {
    pub(super) fn of(issuer: &Issuer, claims: &Claims) -> Result<Self, Error> {
        let found: Vec<&str> = claims.texts(&issuer.audience_claim).collect();
        let any_of = |wanted: &[String]| wanted.iter().any(|it| found.contains(&it.as_str()));
        match (any_of(&issuer.audiences), any_of(&issuer.manage_audiences)) {
            (true, false) => Ok(Self::Query),
            (false, true) => refuse_query_clients(issuer, claims).map(|()| Self::Manage),
            (true, true) => {
                Err(refuse("the token has both a query audience and a manage audience")
                    .with_hint("have the provider issue a separate token for each"))
            }
            (false, false) => Err(wrong_audience(issuer, &found)),
        }
    }
}

/// Refuses a manage token that was issued to a query client. Google and Entra, among others, let a
/// refresh token ask for another audience, so the audience alone does not show which login it is from.
fn refuse_query_clients(issuer: &Issuer, claims: &Claims) -> Result<(), Error> {
    let mut clients: Vec<&str> = claims.client_ids().collect();
    if clients.is_empty() {
        // An ID token may name its client only as its audience.
        clients.extend(texts(claims.named("aud")));
    }
    let Some(client) = clients.into_iter().find(|client| issuer.is_query_client(client)) else {
        return Ok(());
    };
    let message = format!(
        "the token has a manage audience, but was issued to the query client {}",
        quoted(client)
    );
    Err(refuse(message).with_hint(
        "sign in with `dqctl login --manage`; the operator must give `manage_login` and `console_login` a client other than that of `login`",
    ))
}

fn wrong_audience(issuer: &Issuer, found: &[&str]) -> Error {
    let claim = &issuer.audience_claim;
    let seen = match found {
        [] => format!("the token has no audience (`{claim}`)"),
        found => format!("the token's audience {} is not dq's", quoted(&found.join(" "))),
    };
    let remedy = format!("get a token whose `{claim}` is one of {:?}", issuer.audiences);
    refuse(seen).with_hint(if found.contains(&"account") {
        "in Keycloak, add an Audience mapper for dq to the client".into()
    } else if found.contains(&issuer.issuer.as_str()) {
        format!("{remedy}; {PROVIDER_API_HINT}")
    } else {
        remedy
    })
}
