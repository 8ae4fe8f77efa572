//! The page that lists and searches the current mappings.

use axum::extract::State;
use axum::http::Uri;
use dq_api::Revision;
use dq_api::mapping::{Effect, Mapping};
use maud::{Markup, html};
use serde::Deserialize;

use super::{history, table};
use crate::policy::{Admin, Reader};
use crate::web::console::view::{self, ErrorPage, Page, Section, count, link, number};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

const PAGE_ROWS: usize = 50;

#[derive(Deserialize)]
struct Params {
    #[serde(default)]
    search: String,
    page: Option<usize>,
    /// The revision that this admin has just made.
    saved: Option<Revision>,
}

pub async fn list(
    State(console): ConsoleState,
    reader: Authorized<Reader>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Params { search, page, saved } = query_string(&uri)?;
    let saved = match saved {
        Some(revision) => history::saved(&console.service, &reader, revision).await?,
        None => html! {},
    };
    let (all, is_admin) = (reader.policy().mappings(), reader.is_also::<Admin>());
    let found: Vec<_> = all.mappings.iter().filter(|it| mentions(it, &search)).collect();
    let pages: Vec<_> = found.chunks(PAGE_ROWS).collect();
    let page = page.unwrap_or(1).min(pages.len()).max(1);
    let to_page = |page: usize| {
        let exists = (1..=pages.len()).contains(&page);
        exists.then(|| link("mappings", [("search", &search), ("page", &page.to_string())]))
    };
    let marks = |mapping: &Mapping| table::marks(&reader.policy().marks(mapping));
    let size = count(all.mappings.len(), "mapping", "mappings");
    let about = format!(
        "Who may query which source, and as which role. {size} at revision {}.",
        all.revision
    );
    let body = html! {
        (view::heading("Mappings", about, html! {
            @if is_admin {
                a.button href="mapping?intent=block" { "Block someone" }
                a.button.primary href="mapping" { "Add a mapping" }
            }
        }))
        (saved)
        @if all.mappings.is_empty() {
            (view::empty("Nobody can query yet", html! {
                p {
                    "A mapping gives a person, a group or a workload one role of one source. "
                    "Without one, dq refuses every query."
                }
                @if is_admin { a.button.primary href="mapping" { "Add the first mapping" } }
                @else { p { "An admin can add one." } }
            }))
        } @else {
            form.search action="mappings" role="search" {
                label {
                    span.unseen { "Search the mappings" }
                    input type="search" name="search" value=(search)
                        placeholder="Name, source, role or note";
                }
                button { "Search" }
            }
            @if let Some(rows) = pages.get(page - 1) {
                @let rows = rows.iter().map(|it| (*it, marks(it))).collect();
                .card.flush { (table::render(rows, is_admin.then_some(edit_links))) }
                @let place = format!("Page {page} of {}, {} in all", pages.len(), number(found.len()));
                (view::pager(("Previous", to_page(page - 1)), &place, ("Next", to_page(page + 1))))
            } @else {
                (view::empty("No mapping holds these words", html! {
                    p {
                        "A person may also have a role through a group. The "
                        a href="check" { "access check" } " finds those."
                    }
                    a.button href="mappings" { "Show all mappings" }
                }))
            }
        }
    };
    Ok(Page::new(Section::Mappings, "Mappings", body))
}

/// Whether each word of `search` is somewhere in the mapping, in any letter case.
fn mentions(mapping: &Mapping, search: &str) -> bool {
    if search.is_empty() {
        return true;
    }
    let Mapping { who, effect, note, .. } = mapping;
    let text = format!("{who} {effect} {}", note.as_deref().unwrap_or_default()).to_lowercase();
    search.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

fn edit_links(mapping: &Mapping) -> Markup {
    let was = table::fingerprint(mapping);
    let remove = if mapping.effect == Effect::Block { "Unblock" } else { "Remove" };
    html! {
        @for (name, intent) in [("Change", ""), (remove, "remove")] {
            a href=(link("mapping", [("was", &*was), ("intent", intent)]))
                aria-label={ (name) ": " (mapping.who) } { (name) }
        }
    }
}
