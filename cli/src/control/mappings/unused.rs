//! `dqctl mappings unused`.

use clap::Args;
use dq_api::audit::{UnusedMappings, parse_time};
use jiff::Timestamp;

use super::show;
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{Report, count, time, write_line};
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct Unused {
    /// An age, a date in UTC, or a timestamp
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "90d")]
    since: Timestamp,
    #[command(flatten)]
    report: Report,
}

impl Unused {
    pub async fn run(self) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let request = client.request(Method::GET, "/v1/audit/unused-mappings");
        let found = client.json(request.query(&[("since", self.since)])).await;
        let found: UnusedMappings = found.map_err(too_old("for an access review"))?;
        self.report.print(&found, |out| {
            let (unused, grants) = (found.mappings.len(), count(found.grants, "grant", "grants"));
            write_line(
                out,
                format!("{unused} of {grants} had no query since {}.", time(found.since)),
            )?;
            let those = |is_new| found.mappings.iter().filter(move |it| it.is_new == is_new);
            show::mappings(out, those(false).map(|it| &it.marked))?;
            if those(true).next().is_some() {
                write_line(out, "")?;
                write_line(out, "Added since then, and not used yet:")?;
            }
            show::mappings(out, those(true).map(|it| &it.marked))
        })?;
        found.coverage.warnings().for_each(|warning| notice(&warning));
        Ok(())
    }
}
