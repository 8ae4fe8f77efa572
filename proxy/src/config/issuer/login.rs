//! `[issuers.login]` and the other logins: the OAuth clients that people sign in with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context;
use dq_api::login::{LoginClient, TokenKind};
use serde::Deserialize;

use crate::config::read_text;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginSettings {
    pub client_id: String,
    pub client_secret_file: Option<PathBuf>,
    #[serde(default = "default_scopes")]
    pub scopes: Vec<String>,
    #[serde(default)]
    pub token: TokenKind,
    pub redirect_port: Option<u16>,
    #[serde(default)]
    pub params: BTreeMap<String, String>,
}

impl LoginSettings {
    pub fn client(&self) -> anyhow::Result<LoginClient> {
        let secret = self.client_secret_file.as_deref().map(read_text).transpose();
        Ok(LoginClient {
            client_id: self.client_id.clone(),
            client_secret: secret
                .context("client_secret_file")?
                .map(|secret| secret.trim().to_owned()),
            scopes: self.scopes.clone(),
            token: self.token,
            redirect_port: self.redirect_port,
            params: self.params.clone(),
        })
    }
}

fn default_scopes() -> Vec<String> {
    ["openid", "email", "offline_access"].map(String::from).into()
}
