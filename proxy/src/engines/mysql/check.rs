//! What an operator should mend about an account and the way to it.

use std::collections::BTreeSet;

use super::connector::{Connector, SUPERUSER_REMEDY};
use super::failure::Failure;
use super::grants::{Grant, Grants};
use crate::engines::Finding;
use crate::engines::net::TlsFailed;
use crate::engines::pool::Session;

const MOST_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weakness {
    Writes,
    Files,
    Logins,
    Administers,
}

pub async fn findings(connector: &Connector) -> Vec<Finding> {
    let (connection, grants) = match connector.reach().await {
        Ok(reached) => reached,
        Err(cause) => return vec![no_login(&connector.user, &cause)],
    };
    let address = &connector.address;
    let mut findings = Vec::from_iter(address.host.exposure(connection.encrypted, &address.tls));
    connection.close().await;
    let user = &connector.user;
    match (grants.are_all_powerful(), connector.allow_superuser) {
        (false, _) => findings.extend(weaknesses(&grants)),
        // Every other weakness follows from this one.
        (true, false) => findings.push(Finding::fault(
            format!("{user} is a superuser, so dq refuses its queries"),
            SUPERUSER_REMEDY,
        )),
        (true, true) => findings.push(Finding::warning(
            format!("{user} is a superuser, so the database holds nothing back"),
            "log in as an account that can only read, and remove `allow_superuser`",
        )),
    }
    findings
}

fn no_login(user: &str, cause: &anyhow::Error) -> Finding {
    let remedy = match cause.downcast_ref() {
        Some(Failure::Server(error)) => match error.number {
            1045 | 1698 | 1130 => {
                "check the role's `user` and password, and the account's host and REQUIRE clause"
            }
            1044 | 1049 => "check the database's name in the URL, and GRANT SELECT in it",
            3159 => "the server requires TLS: add `sslmode=verify-full` to the URL",
            _ => "see the database's own log",
        },
        _ if cause.is::<TlsFailed>() => {
            "check `sslmode` and `sslrootcert`, and that the certificate's subjectAltName has this host"
        }
        _ => "check the URL and the role's password setting, and that the server can be reached",
    };
    Finding::fault(format!("cannot log in as {user}: {cause:#}"), remedy)
}

fn weaknesses(Grants(grants): &Grants) -> Vec<Finding> {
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
    /// With what shows it. A privilege that is not known here counts as an administrator's.
    fn of(Grant { privilege, object }: &Grant) -> Option<(Self, &str)> {
        let first_word = privilege.split(' ').next().unwrap_or_default();
        Some(match (privilege.as_str(), first_word) {
            ("SELECT", _) if object == "*.*" || object.starts_with("`mysql`.") => {
                (Self::Logins, object)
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

/// `found` are of one kind, and at least one.
fn describe(found: &[(Weakness, &str)]) -> Finding {
    let (problem, remedy) = match found[0].0 {
        Weakness::Writes => ("can write to", "REVOKE everything but SELECT, from PUBLIC too"),
        Weakness::Files => ("can read or write the server's files, through", "REVOKE FILE ON *.*"),
        Weakness::Logins => (
            "can read the accounts' password hashes, through",
            "GRANT SELECT on each database instead",
        ),
        Weakness::Administers => ("has an administrator's powers, through", "REVOKE them"),
    };
    let names: Vec<_> = found.iter().take(MOST_LISTED).map(|(_, name)| *name).collect();
    let more = if found.len() > MOST_LISTED { " and more" } else { "" };
    Finding::warning(format!("the account {problem} {}{more}", names.join(", ")), remedy)
}
