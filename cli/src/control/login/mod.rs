//! `dqctl login`, `logout` and `token`.

mod browser;
mod saved;
mod sign_in;

use std::io::{self, Write};

use clap::Args;
use dq_api::Error;
use dq_common::oidc::ProviderClient;

pub use self::saved::SavedLogin;
use self::saved::SavedTokens;
pub use self::sign_in::SignIn;
use super::files;
use crate::output::{CommandError, notice};

/// What a login is for. A query token cannot manage dq, and a manage token cannot query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Query,
    Manage,
}

impl Purpose {
    fn of(manage: bool) -> Self {
        if manage { Self::Manage } else { Self::Query }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Manage => "manage",
        }
    }

    pub fn sign_in_hint(self) -> &'static str {
        match self {
            Self::Query => "a person must sign in, outside any sandbox, with `dqctl login`",
            Self::Manage => "sign in with `dqctl login --manage`, or set DQ_MANAGE_TOKEN",
        }
    }
}

#[derive(Args)]
pub struct PrintToken {
    /// Print the token of the manage login
    #[arg(long)]
    manage: bool,
}

impl PrintToken {
    pub async fn run(self) -> Result<(), CommandError> {
        let saved = SavedLogin::at(&files::proxy_address()?, Purpose::of(self.manage))?;
        let bearer = saved.bearer().await?;
        Ok(writeln!(io::stdout(), "{}", bearer.secret())?)
    }
}

#[derive(Args)]
pub struct Logout {
    /// End the manage login only
    #[arg(long)]
    manage: bool,
}

impl Logout {
    pub async fn run(self) -> Result<(), CommandError> {
        let proxy = files::proxy_address()?;
        let mut found = false;
        for purpose in [Purpose::Manage, Purpose::Query] {
            let saved = SavedLogin::at(&proxy, purpose)?;
            if !saved.exists() || (self.manage && purpose != Purpose::Manage) {
                continue;
            }
            found = true;
            let revocation = match saved.remove().await? {
                None => "it was damaged, so it was not revoked".to_owned(),
                Some(tokens) => match revoke(&tokens).await {
                    Ok(true) => "the provider revoked it".to_owned(),
                    Ok(false) => "the provider offers no way to revoke it".to_owned(),
                    Err(error) => format!("it was not revoked: {}", error.message),
                },
            };
            notice(&format!("deleted the {} login to {proxy}; {revocation}", purpose.name()));
        }
        if !found {
            notice(&format!("there was no such login to {proxy}"));
        }
        Ok(())
    }
}

/// Revokes the refresh token. Revoking the other token would achieve nothing, because dq accepts a
/// signed token until it expires.
async fn revoke(
    SavedTokens { registration, refresh_token, .. }: &SavedTokens,
) -> Result<bool, Error> {
    let Some(token) = refresh_token else {
        return Ok(false);
    };
    registration.revoke(&ProviderClient::to(&registration.provider.issuer)?, token.secret()).await
}
