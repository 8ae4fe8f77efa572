//! `dqctl mappings who-can`.

use std::io::{self, Write};

use clap::Args;
use dq_api::mapping::{RoleAccess, WhoCan, WhoCanRequest};

use super::show;
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{Report, write_line};
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct ShowWhoCan {
    /// With or without its schema, in any letter case
    #[arg(value_name = "TABLE[.COLUMN]")]
    name: String,
    /// The source that has it
    #[arg(long)]
    source: String,
    #[command(flatten)]
    report: Report,
}

impl ShowWhoCan {
    pub async fn run(self) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let asked = WhoCanRequest { source: self.source.into(), name: self.name };
        let found =
            client.json(client.request(Method::GET, "/v1/mappings/who-can").query(&asked)).await;
        let found: WhoCan = found.map_err(too_old("for an access review"))?;
        self.report.print(&found, |out| {
            found.roles.iter().try_for_each(|role| describe(out, role))?;
            for who in &found.may_reveal {
                write_line(out, format!("Its pseudonyms can be revealed by {who}."))?;
            }
            match found
                .without_access
                .iter()
                .map(|role| role.as_str())
                .collect::<Vec<_>>()
                .join(", ")
            {
                roles if roles.is_empty() => Ok(()),
                roles => write_line(out, format!("No access: {roles}")),
            }
        })?;
        found.describe_no_reader().iter().for_each(|warning| notice(warning));
        Ok(())
    }
}

fn describe(out: &mut impl Write, role: &RoleAccess) -> io::Result<()> {
    let mut lines = vec![format!("Role {}: {}", role.role, role.access)];
    lines.extend(role.reads.iter().map(|read| format!("  {read}")));
    lines.extend(
        role.perhaps_via.iter().map(|it| format!("  perhaps via {it}, which dq cannot follow")),
    );
    lines.extend((role.left_out > 0).then(|| format!("  and {} more", role.left_out)));
    lines.extend(role.error.iter().map(|error| format!("  its grants could not be read: {error}")));
    lines.extend(role.may_request.iter().map(|who| format!("It can be requested by {who}.")));
    lines.extend(role.mappings.is_empty().then(|| "No mapping gives it.".into()));
    lines.iter().try_for_each(|line| write_line(out, line))?;
    show::mappings(out, &role.mappings)?;
    writeln!(out)
}
