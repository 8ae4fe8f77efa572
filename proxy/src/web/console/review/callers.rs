//! Who read unusually much?

use dq_api::audit::{BASELINE_DAYS, CallerOrder, CallerUsage, QueryFilter, Volume};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};

use super::{MAX_ROWS, left_out, time, warnings};
use crate::policy::{Auditor, Manager};
use crate::service::Service;
use crate::web::console::view::{Tone, badge, count, field, link, number, plain};

/// A busiest day of at least this many times the usual one is highlighted.
const UNUSUAL_TIMES: f64 = 5.0;

pub fn form(since: &str, sort: &str) -> Markup {
    html! {
        (field("Since", "", html! { input name="since" value=(since) placeholder="7d, or a date"; }))
        input type="hidden" name="sort" value=(sort);
    }
}

pub async fn answer(
    service: &Service,
    auditor: &Manager<Auditor>,
    since: &str,
    sort: &str,
) -> Result<Markup, Error> {
    let order: CallerOrder = sort.parse().map_err(|cause| ErrorCode::BadRequest.because(cause))?;
    let search = QueryFilter { since: Some(time(since)?), ..QueryFilter::default() }.into();
    let report = service.caller_report(auditor, search, order).await?;
    let sortable = |name: &str, by: CallerOrder| {
        html! {
            th.figure aria-sort=[(by == order).then_some("descending")] {
                a href=(link("review", [("since", since), ("sort", by.as_str())])) { (name) }
            }
        }
    };
    Ok(html! {
        (warnings(report.coverage))
        @if report.callers.is_empty() {
            p.muted { "Nobody sent a query in that time." }
        } @else {
            table.callers {
                thead { tr {
                    th.caller { "Caller" }
                    (sortable("Queries", CallerOrder::Queries))
                    (sortable("Rows", CallerOrder::Rows))
                    (sortable("Bytes", CallerOrder::Bytes))
                    th.figure.day { "Busiest day" }
                    th.figure.day { "Usual day" }
                    (sortable("Times usual", CallerOrder::Unusual))
                } }
                tbody { @for caller in report.callers.iter().take(MAX_ROWS) { (row(caller, since)) } }
            }
            (left_out(report.callers.len(), "dqctl audit callers --format json"))
            p.help {
                "A usual day is the median of the caller's other days with data, in this time and the "
                (BASELINE_DAYS) " days before it."
            }
        }
    })
}

fn row(caller: &CallerUsage, since: &str) -> Markup {
    let queries = |since: &str, until: &str| {
        let who = [("issuer", caller.issuer.as_str()), ("subject", &caller.subject)];
        link("queries", who.into_iter().chain([("since", since), ("until", until)]))
    };
    let volume = |Volume { rows, bytes }| html! { (count(rows, "row", "rows")) small { (count(bytes, "byte", "bytes")) } };
    let day = caller.busiest_day;
    let next_day = day.tomorrow().map(|it| it.to_string()).unwrap_or_default();
    html! {
        tr {
            td.caller {
                a href=(queries(since, "")) { (plain(caller.email.as_ref().unwrap_or(&caller.subject))) }
                small { (plain(&caller.issuer)) }
            }
            td.figure data-label="queries" { (number(caller.queries)) }
            td.figure data-label="rows" { (number(caller.total.rows)) }
            td.figure data-label="bytes" { (number(caller.total.bytes)) }
            td.figure data-label="busiest day" {
                (volume(caller.busiest))
                small { a href=(queries(&day.to_string(), &next_day)) { (day) } }
            }
            td.figure data-label="usual day" {
                @match caller.usual {
                    Some(usual) => (volume(usual)),
                    None => span.muted { "no other day" },
                }
            }
            td.figure {
                @if let Some(times) = caller.times_usual {
                    (badge(if times >= UNUSUAL_TIMES { Tone::Warning } else { Tone::Plain }, format!("{times:.1}×")))
                }
            }
        }
    }
}
