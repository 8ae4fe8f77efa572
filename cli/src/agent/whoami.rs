//! `dq whoami`.

use std::time::Duration;

use dq_api::text::{escape_controls, shorten};
use dq_api::whoami::{BudgetLeft, UsableRole, Whoami};

use super::args::{TextOrJson, WhoamiArgs};
use super::{client, counted, stdout};
use crate::output::{CommandError, notice};

/// A token can list hundreds of groups, so the text shortens the list. The JSON output has them
/// all.
const MAX_GROUP_LIST_BYTES: usize = 300;

pub async fn run(args: WhoamiArgs) -> Result<(), CommandError> {
    let mut caller = client()?.whoami().await?;
    let (source, role) = (args.target.source(), args.target.role());
    let is_chosen = |usable: &UsableRole| {
        source.as_ref().is_none_or(|source| *source == usable.source)
            && role.as_ref().is_none_or(|role| *role == usable.role)
    };
    if caller.roles.iter().any(is_chosen) {
        caller.roles.retain(is_chosen);
    } else {
        notice(
            "the chosen source or role (--source, --role, DQ_SOURCE, DQ_ROLE) is not among yours",
        );
    }
    let output = match args.format {
        Some(TextOrJson::Json) => stdout::json_line(&caller)?,
        Some(TextOrJson::Text) | None => describe(&caller),
    };
    Ok(stdout::print(output.as_bytes())?)
}

fn describe(caller: &Whoami) -> String {
    let mut identity =
        vec![format!("subject {}", caller.subject), format!("issuer {}", caller.issuer)];
    if let Some(email) = &caller.email {
        let unverified = if caller.email_verified { "" } else { " (unverified)" };
        identity.push(format!("email {email}{unverified}"));
    }
    if !caller.groups.is_empty() {
        identity
            .push(format!("groups {}", shorten(&caller.groups.join(","), MAX_GROUP_LIST_BYTES)));
    }
    identity.push(format!("token expires {:.0}", caller.expires_at));
    let roles = caller.roles.iter().map(|role| describe_role(role, &caller.roles));
    let lines = std::iter::once(identity.join("; ")).chain(roles);
    lines.map(|line| format!("{}\n", escape_controls(&line))).collect()
}

fn describe_role(usable: &UsableRole, all: &[UsableRole]) -> String {
    let UsableRole { source, role, dialect, .. } = usable;
    let has_other_roles = all.iter().any(|other| other.source == *source && other.role != *role);
    let default = if usable.default && has_other_roles { " (default)" } else { "" };
    let timeout = humantime::format_duration(Duration::from_millis(usable.timeout_ms));
    let rows = counted(usable.max_rows, "row");
    let export = match usable.max_export_rows {
        0 => "no --out".into(),
        rows => format!("{rows} with --out"),
    };
    let budget = usable.budget_left.as_ref().map_or(String::new(), describe_budget);
    let reason = if usable.require_reason { "; needs --reason" } else { "" };
    let about = usable.description.as_ref().map_or(String::new(), |text| format!(" -- {text}"));
    format!(
        "source {source}, role {role}{default}: {dialect}; up to {timeout} and {rows}, \
         {export}{budget}{reason}{about}"
    )
}

fn describe_budget(BudgetLeft { rows, bytes, resets_at }: &BudgetLeft) -> String {
    let amounts = [rows.map(|it| counted(it, "row")), bytes.map(|it| counted(it, "byte"))];
    let amounts: Vec<_> = amounts.into_iter().flatten().collect();
    format!("; {} left until {resets_at}", amounts.join(" and "))
}
