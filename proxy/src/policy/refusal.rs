//! The policy's refusals. They name only what the caller's own token or mappings show.

use std::collections::BTreeSet;

use dq_api::mapping::{Identity, Mapping};
use dq_api::text::{escape_controls, shorten};
use dq_api::{Error, ErrorCode, RoleName, SourceName};

use super::Grant;
use crate::auth::Caller;

const MAX_GROUPS_SHOWN: usize = 20;
const MAX_NAME_SHOWN: usize = 100;

pub fn unmapped(caller: &Caller) -> Error {
    ErrorCode::NoMapping
        .because(format!("no mapping gives this login a role: {}", describe(caller)))
        .with_hint(provider_hint_or(caller, "ask an admin to map this login to a role"))
}

pub fn blocked(caller: &Caller, block: &Mapping) -> Error {
    let hint = match block.who.identity {
        Identity::Group(_) if caller.groups_were_left_out() => {
            "a group is blocked, and the token leaves its groups out (group overage): ask an admin to use app roles"
        }
        _ => "only an admin can lift the block",
    };
    ErrorCode::Forbidden
        .because(format!("this login is blocked: {}", describe(caller)))
        .with_hint(hint)
}

pub fn not_listed(caller: &Caller, permission: &str, hint: &str) -> Error {
    ErrorCode::Forbidden
        .because(format!("this login is not {permission}: {}", describe(caller)))
        .with_hint(provider_hint_or(caller, hint))
}

pub fn role_not_mapped(
    source: Option<&SourceName>,
    role: Option<&RoleName>,
    granted: &[Grant],
) -> Error {
    let asked = [("role", role.map(RoleName::as_str)), ("source", source.map(SourceName::as_str))];
    let asked = asked.into_iter().filter_map(|(kind, name)| {
        Some(format!("the {kind} `{}`", shorten(name?, MAX_NAME_SHOWN)))
    });
    let choices = granted.iter().map(|it| format!("--source {} --role {}", it.source(), it.role()));
    ErrorCode::NoMapping
        .because(format!("no mapping gives this login {}", join(asked, " of ")))
        .with_hint(format!("it may use {}", join(choices, ", or ")))
}

pub fn ambiguous<'a>(kind: &str, choices: impl Iterator<Item = &'a str>) -> Error {
    let choices = Vec::from_iter(choices.collect::<BTreeSet<_>>()).join(", ");
    ErrorCode::Ambiguous
        .because(format!("this login has more than one {kind}: {choices}"))
        .with_hint(format!("choose one with --{kind}"))
}

/// Names are quoted as in JSON, so that an admin can paste them into an access check.
fn describe(caller: &Caller) -> String {
    let quoted = |name: &str| escape_controls(&serde_json::json!(name).to_string()).into_owned();
    let email = caller.actor().email.as_ref().map(|email| {
        let unverified = if caller.actor().email_verified { "" } else { " (not verified)" };
        format!(", email {}{unverified}", quoted(email))
    });
    let groups: Vec<_> =
        caller.groups().iter().take(MAX_GROUPS_SHOWN).map(|it| quoted(it)).collect();
    let more = match caller.groups().len() - groups.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let (issuer, subject, email) =
        (caller.issuer(), quoted(caller.subject()), email.unwrap_or_default());
    format!("issuer {issuer}, subject {subject}{email}, groups [{}]{more}", groups.join(", "))
}

/// A hint about the identity provider if the token shows a known problem with its groups, or else
/// `otherwise`, with a note if a mapping of the token's email cannot match.
fn provider_hint_or(caller: &Caller, otherwise: &str) -> String {
    if caller.groups_were_left_out() {
        "the provider left the groups out (group overage): ask the operator to use app roles, with `groups_claims = [\"roles\"]`".into()
    } else if caller.groups().iter().any(|group| group.starts_with('[') && group.ends_with(']')) {
        "a group that looks like a list is one name to dq: ask the operator to have the provider send an array".into()
    } else if caller.email_verification_is_unknown() {
        format!(
            "{otherwise}; the token has no `email_verified`, so its email matches only with `trust_email`, which is safe only if people cannot choose their email"
        )
    } else {
        otherwise.into()
    }
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
