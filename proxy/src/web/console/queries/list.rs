//! The page that lists the logged queries that match the filters.

use std::time::Duration;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::Error;
use dq_api::audit::{Omissions, Search, Unjudged};
use jiff::Timestamp;
use maud::{Markup, html};

use super::chart::Chart;
use super::filters::Filters;
use super::paging::Position;
use super::{export, row};
use crate::policy::Auditor;
use crate::service::Service;
use crate::store::Order;
use crate::web::console::view::{self, Page, Section, Tone};
use crate::web::console::{Authorized, ConsoleState};

const PAGE_ROWS: usize = 50;
/// Some filters make the chart read every match, and the list should not wait long for that.
const CHART_TIMEOUT: Duration = Duration::from_secs(8);

pub async fn list(
    State(console): ConsoleState,
    auditor: Authorized<Auditor>,
    uri: Uri,
) -> Response {
    let filters = Filters::of(&uri);
    // A form also sends its empty fields. Redirecting removes them, so that the URL is short enough
    // to share.
    if uri.query().is_some_and(|query| query.split('&').any(|pair| pair.ends_with('='))) {
        return Redirect::to(&filters.link("queries", &[])).into_response();
    }
    let found = results(&console.service, &auditor, &filters).await;
    let status = found.as_ref().err().map(view::status).unwrap_or_default();
    let exports = html! { @if found.is_ok() { (export::links(&filters)) } };
    let body = html! {
        (view::heading("Queries", "Every query that dq ran or refused. Times are in UTC.", exports))
        (filters.form(console.service.config()))
        (found.unwrap_or_else(|error| view::error_notice(&error)))
    };
    (status, Page::new(Section::Queries, "Queries", body)).into_response()
}

async fn results(
    service: &Service,
    auditor: &Authorized<Auditor>,
    filters: &Filters,
) -> Result<Markup, Error> {
    let (search, position) = (filters.parse()?, Position::of(filters)?);
    let mut log = service.read_log(auditor, "queries", Some(&search)).await?;
    let page = log.queries(&search, position.scan_order, position.cursor, PAGE_ROWS).await?;
    let unjudged = log.unjudged_for_page(&search).await?;
    let omitted = Omissions { unjudged, only_counted: log.only_counted(&search).await? };
    if page.queries.is_empty() && position.cursor.is_none() {
        let any = log.queries(&Search::default(), Order::NewestFirst, None, 1).await?.queries;
        let empty = if any.is_empty() { none_yet() } else { none_found(filters) };
        return Ok(html! { (omissions(&omitted, filters)) (empty) });
    }
    let now = Timestamp::now();
    let buckets = log.timeline(&search, Chart::step(&search.filter, now));
    let buckets = tokio::time::timeout(CHART_TIMEOUT, buckets).await;
    let pager = position.pager(&page, filters);
    let mut queries = page.queries;
    if position.scan_order != position.shown_order {
        queries.reverse();
    }
    Ok(html! {
        (omissions(&omitted, filters))
        @match buckets {
            Ok(Ok(buckets)) => (Chart::new(&buckets, &search.filter, now).figure(filters)),
            _ => p.help { "The chart could not be drawn in time. Try a shorter span." },
        }
        #list.card.flush tabindex="-1" {
            header { (position.order_links(filters)) }
            @if queries.is_empty() {
                p.muted { "There are no more queries in this direction." }
            } @else {
                table.queries {
                    thead { tr {
                        th.when { "Time" } th.caller { "Caller" } th.role { "Role" }
                        th { "SQL and reason" } th.outcome { "Outcome" } th.figure { "Rows" }
                    } }
                    tbody { @for logged in &queries { (row::render(logged, &search)) } }
                }
            }
        }
        (pager)
    })
}

fn omissions(omitted: &Omissions, filters: &Filters) -> Markup {
    let notice = |text: String, more| view::notice(Tone::Warning, &view::sentence(&text), more);
    html! {
        @if let Some(text) = omitted.unjudged.and_then(Unjudged::describe) {
            (notice(text, html! {
                a href=(filters.link("queries", &[("unjudged", "true")])) { "Show those queries" }
            }))
        }
        @if let Some(text) = omitted.describe_only_counted() {
            (notice(text, html! { "They are not in the chart, the list or the exports." }))
        }
    }
}

fn none_yet() -> Markup {
    view::empty(
        "No queries yet",
        html! {
            p { "Each query that an agent sends shows here at once. Try one:" }
            code.command { "dq query \"SELECT 1\"" }
        },
    )
}

fn none_found(filters: &Filters) -> Markup {
    view::empty(
        "No query meets these filters",
        html! {
            p { "Only Search finds a part of a text. The other filters take a whole name." }
            @if !filters.get("since").is_empty() || !filters.get("until").is_empty() {
                a.button href=(filters.link("queries", &[("since", ""), ("until", "")])) {
                    "Search all time"
                }
            }
        },
    )
}
