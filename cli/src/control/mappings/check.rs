//! `dqctl mappings test`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use clap::{ArgGroup, Args};
use dq_api::ErrorCode;
use dq_api::mapping::{AccessCheck, GrantedRole, SimulatedLogin, parse_group_list};
use serde_json::{Map, Value};

use super::show;
use crate::client::Method;
use crate::control::manage_client;
use crate::control::report::{Report, table, write_line};
use crate::output::CommandError;

#[derive(Args)]
#[command(
    group(ArgGroup::new("identity").required(true).multiple(true).args(["subject", "email", "groups"])),
    after_help = "dq does not know who is in which group: give all that the token would say."
)]
pub struct Test {
    /// The issuer's name in the proxy's configuration
    #[arg(long)]
    issuer: String,
    /// The token's subject
    #[arg(long)]
    subject: Option<String>,
    /// Its email
    #[arg(long)]
    email: Option<String>,
    /// It does not say that the email is verified
    #[arg(long, requires = "email")]
    unverified: bool,
    /// One of its groups, or the list that a refusal prints. Can be repeated
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// It says that its groups were too many to list
    #[arg(long)]
    groups_left_out: bool,
    /// One of its other claims. Repeat a name for a list
    #[arg(long = "claim", value_name = "NAME=VALUE", value_parser = dq_api::mapping::parse_claim)]
    claims: Vec<(String, Value)>,
    #[command(flatten)]
    report: Report,
}

impl Test {
    pub async fn run(self) -> Result<(), CommandError> {
        let mut claims = Map::new();
        for (name, value) in self.claims {
            if let Value::Array(values) = claims.entry(name).or_insert(Value::Array(Vec::new())) {
                values.push(value);
            }
        }
        let mut groups = BTreeSet::new();
        for text in self.groups {
            let listed = parse_group_list(&text).unwrap_or(Ok(vec![text]));
            groups.extend(listed.map_err(|problem| ErrorCode::BadRequest.because(problem))?);
        }
        let login = SimulatedLogin {
            issuer: self.issuer.into(),
            subject: self.subject,
            email: self.email,
            email_unverified: self.unverified,
            groups,
            groups_left_out: self.groups_left_out,
            claims,
        };
        let client = manage_client().await?;
        let check: AccessCheck =
            client.json(client.request(Method::POST, "/v1/mappings/test").json(&login)).await?;
        self.report.print(&check, |out| explain(out, &check))
    }
}

fn explain(out: &mut impl Write, check: &AccessCheck) -> io::Result<()> {
    let verdict = match (&check.blocked_by, check.roles.is_empty()) {
        (Some(_), _) => "is refused everything, by",
        (None, true) => "gets no role.",
        (None, false) => "may use:",
    };
    write_line(out, format!("At revision {}, this login {verdict}", check.revision))?;
    check.blocked_by.iter().try_for_each(|block| write_line(out, format!("  {block}")))?;
    let row = |GrantedRole { source, role, default, needs_source, mapping }: &GrantedRole| {
        let chosen = match (needs_source, default) {
            (false, true) => "by default",
            (false, false) => "with --role",
            (true, true) => "with --source",
            (true, false) => "with --source and --role",
        };
        [source.to_string(), role.to_string(), chosen.into(), mapping.to_string()]
    };
    table(out, ["source", "role", "chosen", "through"], check.roles.iter().map(row))?;
    for passed in &check.passed_over {
        write_line(
            out,
            format!("Passed over ({}): {}", show::marks_text(&passed.marks), passed.mapping),
        )?;
    }
    for near in &check.near_misses {
        write_line(out, format!("Near miss ({}): {}", near.reason, near.mapping))?;
    }
    if let Some(reason) = &check.ambiguous {
        write_line(out, format!("A query that names no source or role is refused: {reason}."))?;
    }
    let duties = [(check.admin, "an admin"), (check.auditor, "an auditor")];
    for (_, duty) in duties.into_iter().filter(|(holds, _)| *holds) {
        write_line(out, format!("With a manage token it is {duty}."))?;
    }
    check.missing_claim.iter().try_for_each(|name| {
        write_line(out, format!("A real token is rejected unless its claim `{name}` has the value that the issuer requires."))
    })
}
