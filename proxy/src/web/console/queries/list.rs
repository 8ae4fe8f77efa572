//! The page that lists the logged queries that match the filters, newest first.

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::Error;
use dq_api::audit::{LoggedQuery, QueryFilter, QueryKind, Step};
use dq_api::text::shorten;
use jiff::Timestamp;
use maud::{Markup, html};

use super::chart::Chart;
use super::filters::Filters;
use super::{export, outcome};
use crate::policy::Auditor;
use crate::service::Service;
use crate::web::console::view::{self, Page, Section, number, plain};
use crate::web::console::{Authorized, ConsoleState};

const PAGE_ROWS: usize = 50;
const SQL_SHOWN_BYTES: usize = 240;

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
    let (filter, cursor) =
        (filters.parse()?, Some(filters.get("cursor")).filter(|it| !it.is_empty()));
    let mut log = service.read_log(auditor, "queries", Some(&filter)).await?;
    let page = log.queries(&filter, cursor, PAGE_ROWS).await?;
    if page.queries.is_empty() {
        let has_any = !log.queries(&QueryFilter::default(), None, 1).await?.queries.is_empty();
        return Ok(if has_any { none_found(filters) } else { none_yet() });
    }
    let hours = log.timeline(&filter, Step::Hour).await;
    let newest = cursor.map(|_| filters.link("queries", &[]));
    let older = page.next.map(|next| filters.link("queries", &[("cursor", &next)]));
    Ok(html! {
        @match hours {
            Ok(hours) => (Chart::new(&hours, &filter, Timestamp::now()).figure(filters)),
            Err(_) => p.help { "The chart could not be drawn in time. Try a shorter span." },
        }
        .card.flush {
            table.queries {
                thead { tr {
                    th.when { "Time" } th.caller { "Caller" } th.role { "Role" } th { "SQL" }
                    th.outcome { "Outcome" } th.figure { "Rows" }
                } }
                tbody { @for logged in &page.queries { (row(logged)) } }
            }
        }
        (view::pager(("Newest", newest), "", ("Older", older)))
    })
}

fn row(logged: &LoggedQuery) -> Markup {
    let query = &logged.query;
    let page = format!("query?id={}", query.query_id);
    let words = query.sql.split_whitespace().take(SQL_SHOWN_BYTES).collect::<Vec<_>>().join(" ");
    html! {
        tr {
            td.when { a href=(page) { (view::time(logged.time)) } }
            td.caller {
                span.clamp { (plain(query.actor.name())) } small { (plain(&query.actor.issuer)) }
            }
            td.role {
                @if let Some(role) = &query.role { span.clamp { (plain(role)) } }
                @if let Some(source) = &query.source { small.clamp { (plain(source)) } }
            }
            td.sql {
                a.clamp href=(page) tabindex="-1" {
                    @if query.kind != QueryKind::Query {
                        (view::badge(view::Tone::Plain, query.kind.as_str())) " "
                    }
                    code { (plain(shorten(&words, SQL_SHOWN_BYTES))) }
                }
            }
            td.outcome { (outcome(logged)) }
            td.figure {
                @if let Some(rows) = logged.rows { (number(rows)) }
                @if let Some(ms) = logged.duration_ms { small { (number(ms)) " ms" } }
            }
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
