//! The findings of `dq-proxy check`: what an operator should fix about an account and its
//! connection.

use std::collections::BTreeSet;

use super::connector::Connector;
use super::error::SessionError;
use super::grants::{AccountGrant, AccountGrants};
use crate::engines::Finding;
use crate::engines::shared::account::tls_finding;
use crate::engines::shared::pool::Session;

const MAX_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weakness {
    Writes,
    Files,
    ReadsPasswords,
    Administers,
}

pub async fn findings(connector: &Connector) -> Vec<Finding> {
    let (connection, grants) = match connector.connect_and_read_grants().await {
        Ok(connected) => connected,
        Err(cause) => return vec![connector.account.login_finding(&cause, remedy(&cause))],
    };
    let address = &connector.address;
    let mut findings =
        Vec::from_iter(tls_finding(&address.host, connection.encrypted, &address.tls));
    connection.close().await;
    if grants.make_superuser() {
        // Every other weakness follows from this one.
        findings.push(connector.account.superuser_finding());
    } else {
        findings.extend(weaknesses(&grants));
    }
    findings
}

/// What to do about a login that the server refused.
fn remedy(cause: &anyhow::Error) -> Option<&'static str> {
    let Some(SessionError::Server(error)) = cause.downcast_ref() else { return None };
    Some(match error.number {
        1045 | 1698 | 1130 => {
            "check the role's `user` and password, and the account's host and REQUIRE clause"
        }
        1044 | 1049 => "check the database's name in the URL, and GRANT SELECT in it",
        3159 => "the server requires TLS: add `sslmode=verify-full` to the URL",
        _ => "see the database's own log",
    })
}

fn weaknesses(AccountGrants(grants): &AccountGrants) -> Vec<Finding> {
    let found: BTreeSet<_> = grants.iter().filter_map(Weakness::of).collect();
    let found = Vec::from_iter(found);
    let mut findings: Vec<_> = found.chunk_by(|a, b| a.0 == b.0).map(describe).collect();
    if !grants.iter().any(|grant| ["SELECT", "ALL PRIVILEGES"].contains(&&*grant.privilege)) {
        let remedy = "GRANT SELECT to it, or make the role that has SELECT its default";
        findings.push(Finding::warning("the account can read no table", remedy));
    }
    findings
}

impl Weakness {
    /// The weakness that a grant causes, with the privilege or object to name in the warning. An
    /// unknown privilege counts as administrative.
    fn of(AccountGrant { privilege, object }: &AccountGrant) -> Option<(Self, &str)> {
        let first_word = privilege.split(' ').next().unwrap_or_default();
        Some(match (privilege.as_str(), first_word) {
            ("SELECT", _) if object == "*.*" || object.starts_with("`mysql`.") => {
                (Self::ReadsPasswords, object)
            }
            ("SELECT" | "USAGE" | "EXECUTE" | "SHOW VIEW" | "SHOW DATABASES", _) => return None,
            ("FILE", _) => (Self::Files, privilege),
            (_, "ALL" | "INSERT" | "UPDATE" | "DELETE" | "CREATE" | "ALTER" | "DROP")
            | ("INDEX" | "REFERENCES" | "TRIGGER" | "EVENT" | "LOCK TABLES", _) => {
                (Self::Writes, object)
            }
            _ => (Self::Administers, privilege),
        })
    }
}

/// One warning for `found`, which is not empty and holds only one kind of weakness.
fn describe(found: &[(Weakness, &str)]) -> Finding {
    let (problem, remedy) = match found[0].0 {
        Weakness::Writes => ("can write to", "REVOKE everything but SELECT, from PUBLIC too"),
        Weakness::Files => ("can read or write the server's files, through", "REVOKE FILE ON *.*"),
        Weakness::ReadsPasswords => (
            "can read the accounts' password hashes, through",
            "GRANT SELECT on each database instead",
        ),
        Weakness::Administers => ("has an administrator's powers, through", "REVOKE them"),
    };
    let names: Vec<_> = found.iter().take(MAX_LISTED).map(|(_, name)| *name).collect();
    let more = if found.len() > MAX_LISTED { " and more" } else { "" };
    Finding::warning(format!("the account {problem} {}{more}", names.join(", ")), remedy)
}
