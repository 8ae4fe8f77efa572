//! The page of an access review, with a section for each of its questions.
//!
//! An answer can take a read of months of the log. So after a section's form is sent, only that
//! section is answered.

mod callers;
mod unused;
mod who_can;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use dq_api::audit::{Coverage, parse_time};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::view::{self, ErrorPage, Page, Section, Tone};
use super::{Authorized, ConsoleState};
use crate::policy::Auditor;
use crate::web::request::query_string;

/// A table shows this many rows, and says how many it leaves out.
const MAX_ROWS: usize = 200;

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    since: Option<String>,
    sort: Option<String>,
    unused_since: Option<String>,
    source: Option<String>,
    name: Option<String>,
}

/// A section's answer, or `None` if its question was not asked.
type Answer = Option<Result<Markup, Error>>;

pub async fn show(
    State(console): ConsoleState,
    auditor: Authorized<Auditor>,
    uri: Uri,
) -> Result<Response, ErrorPage> {
    let (service, params) = (&console.service, query_string::<Params>(&uri)?);
    let is_first_visit = params == Params::default();
    let since = params.since.as_deref().unwrap_or("7d");
    let sort = params.sort.as_deref().unwrap_or("rows");
    let unused_since = params.unused_since.as_deref().unwrap_or("90d");
    let source = params.source.as_deref().unwrap_or_default();
    let name = params.name.as_deref().unwrap_or_default();

    let (mut callers, mut unused, mut readers) = (None, None, None);
    if is_first_visit || params.since.is_some() || params.sort.is_some() {
        callers = Some(callers::answer(service, &auditor, since, sort).await);
    }
    if is_first_visit || params.unused_since.is_some() {
        unused = Some(unused::answer(service, &auditor, unused_since).await);
    }
    if params.name.is_some() {
        readers = Some(who_can::answer(service, &auditor, source, name).await);
    }
    let failure =
        [&callers, &unused, &readers].into_iter().flatten().find_map(|it| it.as_ref().err());
    let status = failure.map(view::status).unwrap_or_default();
    let body = html! {
        (view::heading("Access review", "Who uses their access, and who has it. Days are in UTC.", html! {}))
        (section("Who can read this today?", who_can::form(service.config(), source, name), readers))
        (section("Who read unusually much?", callers::form(since, sort), callers))
        (section("Which mappings were not used?", unused::form(unused_since), unused))
    };
    Ok((status, Page::new(Section::Review, "Access review", body)).into_response())
}

fn section(question: &str, fields: Markup, answer: Answer) -> Markup {
    html! {
        section.card.flush.review {
            header {
                h2 { (question) }
                form.search action="review" aria-label=(question) { (fields) button { "Show" } }
            }
            @match answer {
                Some(Ok(answer)) => (answer),
                Some(Err(error)) => (view::error_notice(&error)),
                None => {},
            }
        }
    }
}

fn time(text: &str) -> Result<Timestamp, Error> {
    parse_time(text.trim()).map_err(|cause| ErrorCode::BadRequest.because(cause))
}

fn warnings(coverage: Coverage) -> Markup {
    html! {
        @for text in coverage.warnings() { (view::notice(Tone::Warning, &view::sentence(&text), html! {})) }
    }
}

/// Says that `command` shows the rows beyond [`MAX_ROWS`], if there are any.
fn left_out(rows: usize, command: &str) -> Markup {
    html! {
        @if rows > MAX_ROWS {
            p.help { "And " (view::number(rows - MAX_ROWS)) " more. " code { (command) } " has them all." }
        }
    }
}
