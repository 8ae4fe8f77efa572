//! One query as a row of the list.

use dq_api::audit::{LoggedQuery, QueryKind, Search};
use dq_api::text::{shorten, sql_preview};
use maud::{Markup, html};

use super::outcome;
use crate::web::console::record::record_link;
use crate::web::console::view::{self, Tone, badge, number, plain};

const SQL_SHOWN_BYTES: usize = 240;
const REASON_SHOWN_BYTES: usize = 160;

pub fn render(logged: &LoggedQuery, search: &Search) -> Markup {
    let query = &logged.query;
    let page = match logged.damaged {
        Some(_) => record_link(logged.seq),
        None => format!("query?id={}", query.query_id),
    };
    html! {
        tr {
            td.when { a href=(page) { (view::time(logged.time)) } }
            td.caller {
                span.clamp { (plain(query.actor.name())) } small { (plain(&query.actor.issuer)) }
                @if search.filter.email.is_some() && !query.actor.email_verified {
                    (badge(Tone::Warning, "email not verified"))
                }
            }
            td.role {
                @if let Some(role) = &query.role { span.clamp { (plain(role)) } }
                @if let Some(source) = &query.source { small.clamp { (plain(source)) } }
            }
            td.sql {
                a.clamp href=(page) tabindex="-1" {
                    @if query.kind != QueryKind::Query { (badge(Tone::Plain, query.kind.as_str())) " " }
                    code { (plain(sql_preview(&query.sql, SQL_SHOWN_BYTES))) }
                }
                @if let Some(note) = logged.damaged.as_ref().or(query.reason.as_ref()) {
                    small.clamp { (plain(shorten(note, REASON_SHOWN_BYTES))) }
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
