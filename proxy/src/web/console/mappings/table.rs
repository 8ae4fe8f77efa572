//! Mappings as the rows of a table.

use dq_api::audit::Hash;
use dq_api::mapping::{Difference, Effect, Mapping, Mark, Selector, claims_text};
use maud::{Markup, html};

use crate::web::console::view::{Tone, badge, count, plain, time};

/// One `dqctl mappings apply` can change thousands of mappings.
const MAX_CHANGES_SHOWN: usize = 20;

/// Identifies a mapping by a hash of its contents, so that a link to it stops working when someone
/// changes it.
pub fn fingerprint(mapping: &Mapping) -> String {
    hex::encode(&Hash::of(&[&serde_json::to_vec(mapping).unwrap_or_default()]).0[..12])
}

/// A mapping, and the badges beside it.
pub type Row<'a> = (&'a Mapping, Markup);

/// Renders the table. `links` gives the contents of each row's last cell.
pub fn render(rows: Vec<Row<'_>>, links: Option<&dyn Fn(&Mapping) -> Markup>) -> Markup {
    html! {
        table.mappings {
            thead { tr { (columns()) @if links.is_some() { th.edit { span.unseen { "Edit" } } } } }
            tbody {
                @for (mapping, badges) in rows {
                    tr {
                        (cells(mapping, mapping, &badges))
                        @if let Some(links) = links { td.edit { (links(mapping)) } }
                    }
                }
            }
        }
    }
}

/// Renders the table in a card with a title, or nothing if there are no rows.
pub fn titled(title: &str, rows: Vec<Row<'_>>) -> Markup {
    html! {
        @if !rows.is_empty() { section.card.flush { header { h2 { (title) } } (render(rows, None)) } }
    }
}

pub fn marks(marks: &[Mark]) -> Markup {
    html! { @for mark in marks { " " (badge(Tone::Warning, mark.to_string())) } }
}

pub fn difference(Difference { added, removed }: &Difference) -> Markup {
    let row = |tone, name, mapping, other| {
        html! { tr.(tone) { td.change { (name) } (cells(mapping, other, &html! {})) } }
    };
    let hidden = |side: &[Mapping]| side.len().saturating_sub(MAX_CHANGES_SHOWN);
    let hidden = hidden(added) + hidden(removed);
    html! {
        table.mappings {
            thead { tr { th.change { "Change" } (columns()) } }
            tbody {
                @if let ([old], [new]) = (&removed[..], &added[..]) {
                    (row("bad", "− Before", old, new))
                    (row("good", "+ After", new, old))
                } @else {
                    @for it in removed.iter().take(MAX_CHANGES_SHOWN) {
                        (row("bad", "− Removed", it, it))
                    }
                    @for it in added.iter().take(MAX_CHANGES_SHOWN) {
                        (row("good", "+ Added", it, it))
                    }
                }
            }
        }
        @if hidden > 0 {
            p.help {
                "And " (count(hidden, "more change", "more changes")) ". "
                code { "dqctl mappings history --format json" } " has them all."
            }
        }
    }
}

pub fn who(who: &Selector) -> Markup {
    let (kind, name) = who.identity.parts();
    html! {
        strong { (plain(name)) }
        small {
            (kind) " at " (plain(&who.issuer))
            @if !who.claims.is_empty() {
                ", with " (plain(claims_text(&who.claims)))
            }
        }
    }
}

fn columns() -> Markup {
    html! { th.whom { "Who" } th { "Gets" } th.expires { "Expires (UTC)" } th { "Note" } }
}

/// Renders the cells of `mapping`, and highlights those that differ from `other`.
fn cells(mapping: &Mapping, other: &Mapping, badges: &Markup) -> Markup {
    html! {
        td.whom.differs[mapping.who != other.who] { (who(&mapping.who)) }
        td.differs[mapping.effect != other.effect] {
            @match &mapping.effect {
                Effect::Block => (badge(Tone::Bad, "blocked")),
                Effect::Grant { source, role, .. } => { (plain(source)) " / " (plain(role)) }
            }
            (badges)
            @if let Effect::Grant { priority, .. } = mapping.effect && priority != 0 {
                small { "priority " (priority) }
            }
        }
        td.expires.differs[mapping.expires_at != other.expires_at] data-label="expires" {
            @if let Some(end) = mapping.expires_at { (time(end)) } @else { span.muted { "never" } }
        }
        td.note.differs[mapping.note != other.note] {
            @if let Some(note) = &mapping.note { (plain(note)) }
        }
    }
}
