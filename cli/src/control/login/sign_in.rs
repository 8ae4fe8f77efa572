//! `dqctl login`: from the proxy's URL to a saved login that the proxy accepts.

use std::io::{self, Write};

use clap::Args;
use dq_api::login::{LoginClient, LoginIssuer, LoginReply};
use dq_api::text::escape_controls;
use dq_api::{Error, ErrorCode};
use dq_common::oidc::{IssuedTokens, ProviderClient, Registration, is_safe_to_fetch};

use super::{Purpose, SavedLogin, SavedTokens, browser};
use crate::client::{Address, Client, Method, Token};
use crate::control::files;
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct SignIn {
    /// The proxy's URL, which is remembered [default: DQ_URL, or the one remembered]
    url: Option<String>,
    /// Sign in to edit mappings or read the audit log, which is a login of its own
    #[arg(long)]
    manage: bool,
    /// Sign in with a code, in a browser on another machine
    #[arg(long)]
    device: bool,
    /// The provider to use, if the proxy has several
    #[arg(long, value_name = "NAME")]
    issuer: Option<String>,
    /// Print the provider's page, but do not open it
    #[arg(long)]
    no_browser: bool,
}

impl SignIn {
    pub async fn run(self) -> Result<(), CommandError> {
        let purpose = Purpose::of(self.manage);
        let proxy = self.url.as_deref().map_or_else(files::proxy_address, str::parse)?;
        let saved = SavedLogin::at(&proxy, purpose)?;
        if proxy.url().is_some_and(|url| !is_safe_to_fetch(url)) {
            notice(&format!(
                "{proxy} is not https: your token will cross the network in the clear"
            ));
        }
        let client = Client::new(proxy.clone())?;
        let offer: LoginReply = client.json(client.request(Method::GET, "/v1/login")).await?;
        let (issuer, login) = choose(&offer.issuers, purpose, self.issuer.as_deref())?;
        // The proxy chose the provider, client and scopes, and will receive the token, so the
        // person is shown them.
        prompt(&format!(
            "Signing in to {proxy} at {} (client {}; scopes {}).",
            issuer.issuer,
            login.client_id,
            login.scopes.join(" ")
        ));

        let http = ProviderClient::to(&issuer.issuer)?;
        let registration = Registration::discover(&http, &issuer.issuer, login.clone()).await?;
        let IssuedTokens { bearer, refresh_token } = self.get_tokens(&http, &registration).await?;
        let bearer = bearer?;
        let welcome = try_token(&client.with_token(Token::new(bearer.secret())?), purpose).await?;

        let tokens = SavedTokens { registration, bearer, refresh_token };
        saved.replace(&tokens).await?;
        files::remember(&proxy)?;
        welcome.iter().for_each(|line| prompt(line));
        if tokens.refresh_token.is_none() {
            let end = tokens.bearer.expires_at;
            notice(&format!("the provider gave no refresh token, so this login ends at {end:.0}"));
        }
        if Address::from_env().is_ok_and(|other| other.is_some_and(|other| other != proxy)) {
            notice("DQ_URL names another address, and overrides this one while it is set");
        }
        Ok(())
    }

    async fn get_tokens(
        &self,
        http: &ProviderClient,
        registration: &Registration,
    ) -> Result<IssuedTokens, Error> {
        if !self.device {
            return browser::sign_in(http, registration, !self.no_browser).await;
        }
        let code = registration.start_device_sign_in(http).await?;
        prompt(&format!("On any device, open this page and give the code {}:", code.user_code()));
        prompt(&format!("  {}", code.page()));
        registration.finish_device_sign_in(http, &code).await
    }
}

fn choose<'a>(
    issuers: &'a [LoginIssuer],
    purpose: Purpose,
    wanted: Option<&str>,
) -> Result<(&'a LoginIssuer, &'a LoginClient), Error> {
    let (key, token_variable) = match purpose {
        Purpose::Query => ("login", "DQ_TOKEN"),
        Purpose::Manage => ("manage_login", "DQ_MANAGE_TOKEN"),
    };
    let client_of = |issuer: &'a LoginIssuer| match purpose {
        Purpose::Query => issuer.login.as_ref(),
        Purpose::Manage => issuer.manage_login.as_ref(),
    };
    let offered: Vec<_> =
        issuers.iter().filter_map(|issuer| Some((issuer, client_of(issuer)?))).collect();
    let names: Vec<_> = offered.iter().map(|(issuer, _)| issuer.name.as_str()).collect();
    let pick = format!("add --issuer with one of: {}", names.join(", "));
    match (offered.as_slice(), wanted) {
        ([], _) => Err(ErrorCode::NotFound
            .because(format!("the proxy offers no {} login", purpose.name()))
            .with_hint(format!(
                "the operator can add `[issuers.{key}]` to its configuration; or set {token_variable}"
            ))),
        ([only], None) => Ok(*only),
        (_, None) => {
            Err(ErrorCode::Ambiguous.because("the proxy has several issuers").with_hint(pick))
        }
        (_, Some(name)) => {
            offered.iter().copied().find(|(issuer, _)| issuer.name.as_str() == name).ok_or_else(
                || {
                    let message = format!("no issuer `{name}` offers a {} login", purpose.name());
                    ErrorCode::NotFound.because(message).with_hint(pick)
                },
            )
        }
    }
}

/// Tries the new token at the proxy, and returns the lines to show the person. A token that is
/// rejected or has the wrong purpose is an error: it must not replace a working login, and a relay
/// must never find a manage token.
async fn try_token(client: &Client, purpose: Purpose) -> Result<Vec<String>, Error> {
    let greeting = match purpose {
        Purpose::Query => client.whoami().await.map(|me| {
            let roles: Vec<_> =
                me.roles.iter().map(|role| format!("{} on {}", role.role, role.source)).collect();
            let name = me.email.unwrap_or(me.subject);
            format!("Signed in as {name}, with the roles: {}.", roles.join(", "))
        }),
        Purpose::Manage => {
            let reply = client.send(client.request(Method::GET, "/v1/mappings")).await;
            reply.map(|_| "Signed in to manage dq.".to_owned())
        }
    };
    match greeting {
        Ok(greeting) => Ok(vec![greeting]),
        Err(error) if matches!(error.code, ErrorCode::Unauthenticated | ErrorCode::Forbidden) => {
            let message = format!("the provider signed you in, but dq refuses: {}", error.message);
            Err(Error { message, ..error })
        }
        Err(error) => {
            let hint = error.hint.map(|hint| format!("hint: {hint}"));
            Ok([format!("Signed in, but: {}", error.message)].into_iter().chain(hint).collect())
        }
    }
}

/// Prints a line for the person. It is escaped, because much of it comes from the proxy or the
/// provider.
pub(super) fn prompt(line: &str) {
    let _ = writeln!(io::stderr().lock(), "{}", escape_controls(line));
}
