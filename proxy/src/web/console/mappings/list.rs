//! The page that lists and searches the current mappings.

use axum::extract::State;
use axum::http::Uri;
use dq_api::Revision;
use dq_api::mapping::{Effect, Mapping, Mark};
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
    /// Whether the form that made it was sent more than once.
    #[serde(default)]
    repeated: bool,
}

pub async fn list(
    State(console): ConsoleState,
    reader: Authorized<Reader>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Params { search, page, saved, repeated } = query_string(&uri)?;
    let saved = match saved {
        Some(revision) => history::saved(&console.service, &reader, revision, repeated).await?,
        None => html! {},
    };
    let (all, is_admin) = (reader.policy().mappings(), reader.is_also::<Admin>());
    let is_found = |it: &&Mapping| mentions(it, &reader.policy().marks(it), &search);
    let found: Vec<_> = all.mappings.iter().filter(is_found).collect();
    let pages: Vec<_> = found.chunks(PAGE_ROWS).collect();
    let page = page.unwrap_or(1).min(pages.len()).max(1);
    let to_page = |page: usize| {
        let exists = (1..=pages.len()).contains(&page);
        exists.then(|| link("mappings", [("search", &search), ("page", &page.to_string())]))
    };
    let shown_page = if page > 1 { page.to_string() } else { String::new() };
    let to_form = |intent: &str, was: &str| {
        let place = [("search", &*search), ("page", &shown_page)];
        link("mapping", [("was", was), ("intent", intent)].into_iter().chain(place))
    };
    let links: &dyn Fn(&Mapping) -> Markup = &|mapping| edit_links(mapping, to_form);
    let marks = |mapping: &Mapping| table::marks(&reader.policy().marks(mapping));
    let size = count(all.mappings.len(), "mapping", "mappings");
    let about = format!(
        "Who may query which source, and as which role. {size} at revision {}.",
        all.revision
    );
    let body = html! {
        (view::heading("Mappings", about, html! {
            @if is_admin {
                a.button href=(to_form("block", "")) { "Block someone" }
                a.button.primary href=(to_form("", "")) { "Add a mapping" }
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
                        placeholder="Name, source, role, note or expired";
                }
                button { "Search" }
            }
            @if let Some(rows) = pages.get(page - 1) {
                @let rows = rows.iter().map(|it| (*it, marks(it))).collect();
                .card.flush { (table::render(rows, is_admin.then_some(links))) }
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

/// Whether each word of `search` is somewhere in the mapping or its marks, in any letter case.
fn mentions(mapping: &Mapping, marks: &[Mark], search: &str) -> bool {
    if search.is_empty() {
        return true;
    }
    let Mapping { who, effect, note, .. } = mapping;
    let marks: String = marks.iter().map(|mark| format!(" {mark}")).collect();
    let note = note.as_deref().unwrap_or_default();
    let text = format!("{who} {effect} {note}{marks}").to_lowercase();
    search.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

fn edit_links(mapping: &Mapping, to_form: impl Fn(&str, &str) -> String) -> Markup {
    let was = table::fingerprint(mapping);
    let remove = if mapping.effect == Effect::Block { "Unblock" } else { "Remove" };
    html! {
        @for (name, intent) in [("Change", ""), (remove, "remove")] {
            a href=(to_form(intent, &was))
                aria-label={ (name) ": " (mapping.who) } { (name) }
        }
    }
}
