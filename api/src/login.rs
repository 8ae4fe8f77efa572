//! `GET /v1/login`: what a client needs to find the identity provider.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::IssuerName;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LoginReply {
    /// Only the issuers that have a `login` or a `manage_login`.
    pub issuers: Vec<LoginIssuer>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LoginIssuer {
    pub name: IssuerName,
    /// The provider's discovery document is under this URL.
    pub issuer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<LoginClient>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manage_login: Option<LoginClient>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LoginClient {
    pub client_id: String,
    /// Some providers give even installed programs a secret. It is public: this route needs no
    /// token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub token: TokenKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redirect_port: Option<u16>,
    /// Extra parameters for the authorization request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
}

/// Which of the provider's tokens is sent to dq.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TokenKind {
    #[default]
    Access,
    Id,
}
