//! What an account's grants allow beyond reading.

use std::collections::BTreeSet;

use super::grants::{AccountGrant, AccountGrants};
use crate::engines::Finding;

const MAX_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weakness {
    Writes,
    Files,
    ReadsPasswords,
    Administers,
}

pub fn findings(AccountGrants(grants): &AccountGrants) -> Vec<Finding> {
    let found: BTreeSet<_> = grants.iter().filter_map(Weakness::of).collect();
    let found = Vec::from_iter(found);
    let mut findings: Vec<_> = found.chunk_by(|a, b| a.0 == b.0).map(describe).collect();
    if !grants.iter().any(AccountGrant::allows_reading) {
        let remedy = "GRANT SELECT to it, or make the role that has SELECT its default";
        findings.push(Finding::warning("the account can read no table", remedy));
    }
    findings
}

impl Weakness {
    /// The weakness that a grant causes, with the privilege or object to name in the warning. An
    /// unknown privilege counts as administrative.
    fn of(AccountGrant { privilege, object, .. }: &AccountGrant) -> Option<(Self, &str)> {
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
    let names = list(found.iter().map(|(_, name)| *name));
    Finding::warning(format!("the account {problem} {names}"), remedy)
}

/// The first few names, for a finding.
pub fn list<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = if names.len() > MAX_LISTED { " and more" } else { "" };
    names.take(MAX_LISTED).collect::<Vec<_>>().join(", ") + more
}
