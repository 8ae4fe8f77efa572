//! The part of a query's page that shows which tables and columns it read.

use dq_api::ColumnName;
use dq_api::audit::{LoggedQuery, Outcome, TableRead};
use maud::{Markup, html};

use super::detail::filter_link;
use crate::web::console::view::{Tone, badge, link, notice, plain};

pub fn section(logged: &LoggedQuery) -> Markup {
    let query = &logged.query;
    let is_incomplete = !query.reads_complete && logged.outcome != Outcome::Refused;
    html! {
        @if is_incomplete || !query.reads.is_empty() {
            section.card.stack {
                h2 { @if logged.outcome == Outcome::Ok { "What it read" } @else { "What it asked to read" } }
                @if is_incomplete {
                    (notice(Tone::Warning, "This list is incomplete.", html! {
                        "dq could not see all that the query read, or logged it before release 0.2.0."
                    }))
                }
                dl.facts.reads { @for read in &query.reads { (entry(read)) } }
            }
        }
    }
}

fn entry(TableRead { table, columns, masked, via }: &TableRead) -> Markup {
    html! {
        div {
            dt { (filter_link("table", table)) }
            dd {
                @for (at, name) in columns.iter().enumerate() {
                    @let column = ColumnName { table: table.clone(), name: name.clone() };
                    @if at > 0 { ", " }
                    a href=(link("queries", [("column", column.to_string())])) { (plain(name)) }
                    @if masked.contains(name) { " " (badge(Tone::Plain, "masked")) }
                }
                @if columns.is_empty() { span.muted { "no columns" } }
                @if !via.is_empty() {
                    small {
                        "through "
                        @for (at, view) in via.iter().enumerate() { @if at > 0 { ", " } (plain(view)) }
                    }
                }
            }
        }
    }
}
