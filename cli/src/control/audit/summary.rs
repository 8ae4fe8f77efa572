//! `dqctl audit summary`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use clap::Args;
use dq_api::audit::{Counts, Search, Summary, damaged_log};

use super::filter::Filter;
use super::{NEW_OPTIONS, notices};
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{Report, count, table, time, write_line};
use crate::output::CommandError;

#[derive(Args)]
pub struct Summarize {
    /// How many lines each table may have. JSON is never cut
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    filter: Filter,
}

impl Summarize {
    pub async fn run(self) -> Result<(), CommandError> {
        let (client, search) = (manage_client().await?, Search::from(self.filter));
        let request = client.request(Method::GET, "/v1/audit/summary").query(&search);
        let summary: Summary = client.json(request).await.map_err(too_old(NEW_OPTIONS))?;
        self.report.print(&summary, |out| describe(out, &summary, self.limit.get()))?;
        notices::omissions(&summary.omissions);
        if summary.damaged > 0 {
            let damaged = count(summary.damaged, "query has", "queries have");
            return Err(damaged_log(format!("{damaged} a damaged record")).into());
        }
        Ok(())
    }
}

fn describe(out: &mut impl Write, summary: &Summary, limit: usize) -> io::Result<()> {
    let Summary { total, callers, tables, outcomes, days, .. } = summary;
    let (queries, rows) =
        (count(total.queries, "query", "queries"), count(total.rows, "row", "rows"));
    let denied =
        if total.denied > 0 { format!(" ({} denied)", total.denied) } else { String::new() };
    write_line(
        out,
        format!(
            "{queries}, {} refused, {} failed{denied}; {rows} returned.",
            total.refused, total.failed
        ),
    )?;
    let alone = |name: String| [name, String::new(), String::new()];
    let callers = callers.iter().map(|it| {
        (
            [it.subject.clone(), it.email.clone().unwrap_or_default(), it.issuer.to_string()],
            it.counts,
        )
    });
    section(out, ["caller", "email", "issuer"], callers, limit)?;
    let tables = tables.iter().map(|it| {
        let source = it.source.as_ref().map(ToString::to_string).unwrap_or_default();
        ([it.table.clone(), source, String::new()], it.counts)
    });
    section(out, ["table", "source", ""], tables, limit)?;
    let outcomes = outcomes.iter().map(|it| (alone(it.outcome.to_string()), it.counts));
    section(out, ["outcome", "", ""], outcomes, limit)?;
    section(
        out,
        ["day", "", ""],
        days.iter().rev().map(|it| (alone(it.day.to_string()), it.counts)),
        limit,
    )
}

fn section(
    out: &mut impl Write,
    [first, second, third]: [&str; 3],
    groups: impl ExactSizeIterator<Item = ([String; 3], Counts)>,
    limit: usize,
) -> io::Result<()> {
    let (found, left_out) = (groups.len(), groups.len().saturating_sub(limit));
    if found == 0 {
        return Ok(());
    }
    let row = |([first, second, third], counts): ([String; 3], Counts)| {
        let numbers = [counts.queries, counts.refused, counts.failed, counts.rows];
        let [queries, refused, failed, rows] = numbers.map(|number| number.to_string());
        [
            first,
            second,
            third,
            queries,
            refused,
            failed,
            rows,
            counts.last.map(time).unwrap_or_default(),
        ]
    };
    writeln!(out)?;
    let header = [first, second, third, "queries", "refused", "failed", "rows", "last"];
    table(out, header, groups.take(limit).map(row))?;
    if left_out > 0 {
        write_line(out, format!("and {left_out} more: raise --limit"))?;
    }
    Ok(())
}
