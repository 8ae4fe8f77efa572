//! `dqctl audit show`.

use std::io::{self, Write};

use clap::Args;
use dq_api::QueryId;
use dq_api::audit::{LoggedQuery, Outcome};
use dq_common::output::{escape_controls_multiline, query_fields};

use crate::client::Method;
use crate::control::manage_client;
use crate::control::report::{Report, write_line};
use crate::output::CommandError;

#[derive(Args)]
pub struct Show {
    /// The id that `list`, a reply or an error gave
    query_id: QueryId,
    #[command(flatten)]
    report: Report,
}

impl Show {
    pub async fn run(self) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let route = format!("/v1/audit/queries/{}", self.query_id);
        let logged: LoggedQuery = client.json(client.request(Method::GET, &route)).await?;
        self.report.print(&logged, |out| describe(out, &logged))?;
        logged.damage().map_or(Ok(()), |error| Err(error.into()))
    }
}

/// The SQL comes last and is indented, so that none of its lines can be mistaken for a field.
fn describe(out: &mut impl Write, logged: &LoggedQuery) -> io::Result<()> {
    let query = &logged.query;
    for (name, value) in query_fields(logged)? {
        let value = match name {
            "sql" => None,
            "reads" => {
                let line = |read| write_line(out, format!("{name:15} {read}"));
                query.reads.iter().try_for_each(line)?;
                None
            }
            "reads_complete" if logged.outcome == Outcome::Refused => None,
            "reads_complete" if !query.reads_complete => {
                Some("false: it may have read more".into())
            }
            "mapping" => query.mapping.as_ref().map(ToString::to_string),
            "email_verified" if query.actor.email.is_none() => None,
            "claims" if query.actor.claims.is_empty() => None,
            "params" if query.params.is_empty() => None,
            "tables" if query.tables.is_empty() => None,
            _ => value,
        };
        value.iter().try_for_each(|value| write_line(out, format!("{name:15} {value}")))?;
    }
    if !query.sql.is_empty() {
        writeln!(out, "sql")?;
    }
    escape_controls_multiline(&query.sql).lines().try_for_each(|line| writeln!(out, "  | {line}"))
}
