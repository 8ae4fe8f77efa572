//! `dqctl audit callers`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::Args;
use dq_api::audit::{CallerOrder, CallerReport, CallerUsage, Search};

use super::filter::Filter;
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{Report, count, table, time, write_line};
use crate::output::{CommandError, notice};

#[derive(Args)]
#[command(after_help = "\
Without --since it covers seven days. A caller's usual day is the median of their other days with
data, in that time and the four weeks before it.")]
pub struct Callers {
    /// rows, bytes, queries, or unusual: the busiest day against the usual one
    #[arg(long, value_name = "BY", default_value = "rows")]
    sort: CallerOrder,
    /// How many callers to show. JSON is never cut
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    filter: Filter,
}

impl Callers {
    pub async fn run(self) -> Result<(), CommandError> {
        let (client, search) = (manage_client().await?, Search::from(self.filter));
        let request = client.request(Method::GET, "/v1/audit/callers").query(&search);
        let found = client.json(request.query(&[("sort", self.sort)])).await;
        let found: CallerReport = found.map_err(too_old("for an access review"))?;
        self.report.print(&found, |out| describe(out, &found, self.limit.get()))?;
        found.coverage.warnings().for_each(|warning| notice(&warning));
        Ok(())
    }
}

fn describe(out: &mut impl Write, found: &CallerReport, limit: usize) -> io::Result<()> {
    let callers = count(found.callers.len(), "caller", "callers");
    write_line(out, format!("{callers} since {}.", time(found.since)))?;
    let row = |it: &CallerUsage| {
        [
            it.email.clone().unwrap_or_else(|| it.subject.clone()),
            it.issuer.to_string(),
            it.queries.to_string(),
            it.total.rows.to_string(),
            it.total.bytes.to_string(),
            it.busiest_day.to_string(),
            it.busiest.rows.to_string(),
            it.busiest.bytes.to_string(),
            it.usual.map(|usual| usual.rows.to_string()).unwrap_or_default(),
            it.usual.map(|usual| usual.bytes.to_string()).unwrap_or_default(),
            it.times_usual.map_or_else(|| "no other day".into(), |times| format!("{times:.1}")),
        ]
    };
    let header = [
        "caller",
        "issuer",
        "queries",
        "rows",
        "bytes",
        "busiest day",
        "its rows",
        "its bytes",
        "usual rows",
        "usual bytes",
        "times usual",
    ];
    table(out, header, found.callers.iter().take(limit).map(row))?;
    match found.callers.len().saturating_sub(limit) {
        0 => Ok(()),
        left_out => write_line(out, format!("and {left_out} more: raise --limit")),
    }
}
