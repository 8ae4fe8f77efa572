//! Which mappings were not used since a date?

use dq_api::Error;
use dq_api::audit::UnusedMapping;
use maud::{Markup, html};

use super::{MAX_ROWS, left_out, time, warnings};
use crate::policy::{Auditor, Manager};
use crate::service::Service;
use crate::web::console::mappings;
use crate::web::console::view::{self, Tone, badge, count, field, number};

pub fn form(since: &str) -> Markup {
    field(
        "Since",
        "",
        html! { input name="unused_since" value=(since) placeholder="90d, or a date"; },
    )
}

pub async fn answer(
    service: &Service,
    auditor: &Manager<Auditor>,
    since: &str,
) -> Result<Markup, Error> {
    let found = service.unused_mappings(auditor, Some(time(since)?)).await?;
    let badges = |it: &UnusedMapping| {
        html! { (mappings::marks(&it.marked.marks)) @if it.is_new { " " (badge(Tone::Plain, "added since")) } }
    };
    let rows = found.mappings.iter().take(MAX_ROWS).map(|it| (&it.marked.mapping, badges(it)));
    Ok(html! {
        (warnings(found.coverage))
        p {
            (number(found.mappings.len())) " of " (count(found.grants, "grant", "grants"))
            " had no query since " (view::time(found.since)) "."
        }
        @if !found.mappings.is_empty() { (mappings::render_table(rows.collect(), None)) }
        (left_out(found.mappings.len(), "dqctl mappings unused"))
    })
}
