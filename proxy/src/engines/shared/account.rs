//! The database account that a role logs in as, and the rules that hold for it on every server.

use dq_api::{Error, ErrorCode};
use secrecy::SecretString;

use super::error::unavailable;
use crate::config::Password;
use crate::engines::Finding;
use crate::engines::settings::Settings;
use crate::net::{Host, Tls, TlsFailed, certificate};

pub struct Account {
    pub user: String,
    password: Option<Password>,
    allow_superuser: bool,
    /// The engine's advice on what to log in as instead of a superuser.
    read_only_advice: &'static str,
}

impl Account {
    pub fn new(settings: &Settings, read_only_advice: &'static str) -> Self {
        Self {
            user: settings.user.clone(),
            password: settings.password.clone(),
            allow_superuser: settings.allow_superuser,
            read_only_advice,
        }
    }

    /// Reads the password again, so that it can change while the proxy runs.
    pub async fn password(&self) -> anyhow::Result<Option<SecretString>> {
        match &self.password {
            Some(password) => password.read().await.map(Some),
            None => Ok(None),
        }
    }

    /// Refuses a superuser's session, unless the role has `allow_superuser`.
    pub fn check_superuser(&self, is_superuser: bool) -> Result<(), Error> {
        if !is_superuser || self.allow_superuser {
            return Ok(());
        }
        Err(ErrorCode::Forbidden
            .because("dq does not run queries as a superuser")
            .with_hint(format!("dq's operator must {}", self.superuser_remedy())))
    }

    pub fn superuser_finding(&self) -> Finding {
        let user = &self.user;
        if self.allow_superuser {
            let problem = format!("{user} is a superuser, so the database holds nothing back");
            let remedy = format!("{}, and remove `allow_superuser`", self.read_only_advice);
            Finding::warning(problem, remedy)
        } else {
            let problem = format!("{user} is a superuser, so dq refuses its queries");
            Finding::fault(problem, self.superuser_remedy())
        }
    }

    /// Logs why a login failed. The caller learns neither the address nor the server's words.
    pub fn login_error(&self, cause: &anyhow::Error, refused_by_server: bool) -> Error {
        let cause = format!("{cause:#}");
        tracing::warn!(user = self.user, cause, "cannot connect to a source");
        unavailable(if refused_by_server {
            "the database turned dq's login away"
        } else {
            "dq cannot connect to the database"
        })
    }

    /// `server_remedy` is the engine's advice, if it was the server that refused the login.
    pub fn login_finding(&self, cause: &anyhow::Error, server_remedy: Option<&str>) -> Finding {
        let remedy = server_remedy.or_else(|| tls_remedy(cause)).unwrap_or(
            "check the URL and the role's password setting, and that the server can be reached",
        );
        Finding::fault(format!("cannot log in as {}: {cause:#}", self.user), remedy)
    }

    fn superuser_remedy(&self) -> String {
        format!("{}, or set `allow_superuser = true` for this role", self.read_only_advice)
    }
}

fn tls_remedy(cause: &anyhow::Error) -> Option<&'static str> {
    certificate::version_remedy(cause).or(cause.is::<TlsFailed>().then_some(
        "check `sslmode` and `sslrootcert`, and that the certificate's subjectAltName has this host",
    ))
}

/// A warning, if someone on the network could read the connection or pose as the server.
pub fn tls_finding(host: &Host, is_encrypted: bool, tls: &Tls) -> Option<Finding> {
    let problem = match is_encrypted {
        _ if host.is_this_machine() => return None,
        false => format!("the connection to {host} has no TLS"),
        true if tls.verifies() => return None,
        true => format!("the TLS certificate of {host} is not verified"),
    };
    let remedy = "add `sslmode=verify-full` to the URL, and `sslrootcert` for a private CA";
    Some(Finding::warning(problem, remedy))
}
