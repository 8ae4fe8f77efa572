//! The page that shows one record of the log as it is stored, even if it is damaged.

use axum::extract::State;
use axum::http::Uri;
use dq_api::audit::{Event, Fact};
use maud::html;
use serde::Deserialize;

use super::view::{self, ErrorPage, Page, Section, Tone};
use super::{Authorized, ConsoleState};
use crate::policy::Auditor;
use crate::web::request::query_string;

#[derive(Deserialize)]
struct Params {
    seq: u64,
}

pub fn record_link(seq: u64) -> String {
    format!("record?seq={seq}")
}

pub async fn show(
    State(console): ConsoleState,
    auditor: Authorized<Auditor>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Params { seq } = query_string(&uri)?;
    let mut log = console.service.read_log(&auditor, format!("record {seq}"), None).await?;
    let text = log.event_text(seq).await?;
    let event = text.as_deref().and_then(|text| serde_json::from_str::<Event>(text).ok());
    let query_id = event.and_then(|event| match event.fact {
        Fact::QueryStarted { query, .. } | Fact::QueryRefused { query, .. } => Some(query.query_id),
        Fact::QueryFinished(finish) => Some(finish.query_id),
        _ => None,
    });
    let title = format!("Record {seq}");
    let body = html! {
        (view::heading(&title, "Its event as the store has it. This page verifies nothing.", html! {
            @if let Some(id) = query_id { a.button href={ "query?id=" (id) } { "Show the query" } }
        }))
        @match &text {
            Some(text) => section.card { pre tabindex="0" { code { (view::lines(text)) } } },
            None => (view::notice(Tone::Warning, "The log has no such record.", html! {})),
        }
        (view::pager(
            ("Previous record", (seq > 1).then(|| record_link(seq - 1))),
            "",
            ("Next record", seq.checked_add(1).map(record_link)),
        ))
    };
    Ok(Page::new(Section::Integrity, title, body))
}
