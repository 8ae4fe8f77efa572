//! Who can read this table or column today?

use dq_api::Error;
use dq_api::mapping::{Access, RoleAccess, WhoCanRequest};
use maud::{Markup, html};

use super::{MAX_ROWS, left_out};
use crate::config::Config;
use crate::policy::{Auditor, Manager};
use crate::service::Service;
use crate::web::console::mappings;
use crate::web::console::view::{self, Tone, badge, field, number, options, plain};

pub fn form(config: &Config, source: &str, name: &str) -> Markup {
    let sources = config.sources.keys().map(|source| (source.as_str(), source.as_str()));
    html! {
        (field("Source", "", html! { select name="source" { (options(sources, source)) } }))
        (field("Table or column", "", html! { input name="name" value=(name) placeholder="customers.email" required; }))
    }
}

pub async fn answer(
    service: &Service,
    auditor: &Manager<Auditor>,
    source: &str,
    name: &str,
) -> Result<Markup, Error> {
    let found = service
        .who_can(auditor, &WhoCanRequest { source: source.into(), name: name.into() })
        .await?;
    let others: Vec<_> = found.without_access.iter().map(|role| role.as_str()).collect();
    Ok(html! {
        @if let Some(warning) = found.describe_no_reader() {
            (view::notice(Tone::Warning, &view::sentence(&warning), html! {}))
        }
        @for access in &found.roles { (role(access)) }
        @for who in &found.may_reveal { p { "Its pseudonyms can be revealed by " (plain(who)) "." } }
        @if !others.is_empty() { p.muted { "No access: " (plain(others.join(", "))) } }
    })
}

fn role(role: &RoleAccess) -> Markup {
    let tone = match role.access {
        Access::Clear => Tone::Bad,
        Access::Masked => Tone::Good,
        Access::Perhaps | Access::Other(_) => Tone::Warning,
    };
    let rows =
        role.mappings.iter().take(MAX_ROWS).map(|it| (&it.mapping, mappings::marks(&it.marks)));
    html! {
        .reader {
            h3 { "Role " (plain(&role.role)) " " (badge(tone, role.access.to_string())) }
            ul {
                @for read in &role.reads { li { code { (plain(read)) } } }
                @for view in &role.perhaps_via { li { "Perhaps via " code { (plain(view)) } ", which dq cannot follow" } }
                @if role.left_out > 0 { li { "And " (number(role.left_out)) " more" } }
                @if let Some(error) = &role.error { li { "Its grants could not be read: " (plain(error)) } }
                @for who in &role.may_request { li { "It can be requested by " (plain(who)) } }
                @if role.mappings.is_empty() { li { "No mapping gives it" } }
            }
        }
        @if !role.mappings.is_empty() { (mappings::render_table(rows.collect(), None)) }
        (left_out(role.mappings.len(), "dqctl mappings who-can"))
    }
}
