//! The page that shows who changed the mappings, how and when.

use axum::extract::State;
use axum::http::Uri;
use dq_api::mapping::Change;
use dq_api::{Error, Revision};
use maud::{Markup, html};
use serde::Deserialize;

use super::table;
use crate::policy::Reader;
use crate::service::Service;
use crate::web::console::view::{self, ErrorPage, Page, Section, Tone, plain};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

const PAGE_CHANGES: usize = 20;

#[derive(Deserialize)]
struct Params {
    before: Option<Revision>,
}

pub async fn history(
    State(console): ConsoleState,
    reader: Authorized<Reader>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Params { before } = query_string(&uri)?;
    let history = console.service.mapping_history(&reader, before, PAGE_CHANGES).await?;
    let older = history.next.map(|next| format!("history?before={next}"));
    let body = html! {
        (view::heading("History", "Every change to the mappings. Times are in UTC.", html! {}))
        @for change in &history.changes { (card(change)) }
        @if history.changes.is_empty() {
            (view::empty("No changes yet", html! {
                p { "Each change to the mappings is kept here, with who made it." }
                a.button href="mappings" { "See the mappings" }
            }))
        } @else {
            (view::pager(("Newest", before.map(|_| "history".into())), "", ("Older", older)))
            p.help {
                "To go back to a revision, apply what this prints: " code {
                    "dqctl mappings export --revision N"
                }
            }
        }
    };
    Ok(Page::new(Section::History, "History", body))
}

/// The link to the page of the history that starts at `revision`.
pub fn revision_link(revision: Revision) -> String {
    format!("history?before={}", revision.next())
}

pub fn card(Change { revision, time, actor, difference }: &Change) -> Markup {
    html! {
        section.card.flush {
            header {
                h2 { "Revision " (revision) }
                span.muted {
                    "by " (plain(actor.name())) " (" (plain(&actor.issuer)) "), " (view::time(*time))
                }
            }
            (table::difference(difference))
        }
    }
}

/// Confirms a save, by showing the change that made `revision` as the store holds it.
pub async fn saved(
    service: &Service,
    reader: &Authorized<Reader>,
    revision: Revision,
    repeated: bool,
) -> Result<Markup, Error> {
    let history = service.mapping_history(reader, Some(revision.next()), 1).await?;
    Ok(html! {
        @for change in history.changes.iter().filter(|change| change.revision == revision) {
            (view::notice(Tone::Good, &format!("Saved as revision {revision}."), html! {
                @if repeated { "The form was sent twice, and saved once." }
            }))
            (card(change))
        }
    })
}
