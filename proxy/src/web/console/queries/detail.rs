//! The page that shows everything that the log holds about one query.

use axum::extract::State;
use axum::http::Uri;
use dq_api::QueryId;
use dq_api::audit::{Actor, LoggedQuery, Original, Outcome, QueryKind, Submission};
use maud::{Markup, html};
use serde::Deserialize;

use super::{outcome, reads};
use crate::policy::{Admin, Auditor};
use crate::web::console::record::record_link;
use crate::web::console::view::{
    self, ErrorPage, Page, Section, Tone, badge, count, fact, link, number, plain,
};
use crate::web::console::{Authorized, ConsoleState, mappings};
use crate::web::request::query_string;

#[derive(Deserialize)]
struct Params {
    id: QueryId,
}

pub async fn detail(
    State(console): ConsoleState,
    auditor: Authorized<Auditor>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Params { id } = query_string(&uri)?;
    let logged = console.service.logged_query(&auditor, id).await?;
    let Submission { actor, kind, .. } = &logged.query;
    let title = match kind {
        QueryKind::Query => "Query",
        QueryKind::Export => "Export",
        QueryKind::Explain => "Plan",
        QueryKind::Schema => "Schema listing",
        QueryKind::Other(name) => name.as_str(),
    };
    let block = [
        ("intent", "block"),
        ("issuer", actor.issuer.as_str()),
        ("kind", "subject"),
        ("name", &actor.subject),
    ];
    let about = html! { "By " (plain(actor.name())) ", at " (view::time(logged.time)) " UTC" };
    let body = html! {
        (view::heading(title, about, html! {
            @if auditor.is_also::<Admin>() {
                a.button href=(link("mapping", block)) { "Block this caller" }
            }
        }))
        @if let Some(problem) = &logged.damaged {
            (view::notice(Tone::Bad, &view::sentence(problem), html! {
                "Nothing on this page can be relied on. " a href="integrity" { "Verify the log" } "."
            }))
        }
        (request(&logged.query))
        (reads::section(&logged))
        .halves {
            section.card.stack { h2 { "Outcome" } (result(&logged)) }
            section.card.stack { h2 { "Caller" } (caller(actor, logged.query.session.as_deref())) }
            section.card.stack { h2 { "Access" } (access(&logged.query)) }
            section.card.stack { h2 { "In the log" } dl.facts {
                (fact("Query id", Some(html! { code { (id) } })))
                (fact("Record", Some(html! { a href=(record_link(logged.seq)) { (number(logged.seq)) } })))
                (fact("Trace id", logged.query.trace_id.as_ref().map(plain)))
            } }
        }
    };
    Ok(Page::new(Section::Queries, format!("{title} {id}"), body))
}

/// Renders `value` as a link to the queries that have the same value.
pub fn filter_link(filter: &str, value: impl ToString) -> Markup {
    let value = value.to_string();
    html! { a href=(link("queries", [(filter, &value)])) { (plain(&value)) } }
}

fn request(query: &Submission) -> Markup {
    let cut = |original: Option<Original>| {
        html! {
            @if let Some(Original { bytes, sha256 }) = original {
                p.help {
                    "The log kept only the start of " (count(bytes, "byte", "bytes"))
                    ", whose SHA-256 is " code { (sha256) } "."
                }
            }
        }
    };
    html! {
        @if query.kind != QueryKind::Schema || !query.params.is_empty() || query.reason.is_some() {
            section.card.stack {
                @if query.kind != QueryKind::Schema {
                    h2 { "SQL" small { (count(query.sql.lines().count(), "line", "lines")) } }
                    pre tabindex="0" { code { (view::lines(&query.sql)) } }
                    (cut(query.original_sql))
                }
                @if !query.params.is_empty() {
                    h2 { @if query.kind == QueryKind::Schema { "Asked for" } @else { "Parameters" } }
                    ol.values {
                        @for value in &query.params {
                            @match value {
                                Some(text) => li { code { (view::lines(text)) } },
                                None => li { (badge(Tone::Plain, "null")) },
                            }
                        }
                    }
                }
                (cut(query.original_params))
                @if let Some(reason) = &query.reason { h2 { "Reason given" } p { (plain(reason)) } }
            }
        }
    }
}

fn result(logged: &LoggedQuery) -> Markup {
    let meaning = match logged.outcome {
        Outcome::Refused => Some("dq refused it before the database heard of it."),
        _ if logged.damaged.is_some() => None,
        _ if logged.was_denied() => {
            Some("It failed, because its role may not read what it asked for.")
        }
        Outcome::Unknown => Some("It started, and its proxy never logged how it ended."),
        _ => None,
    };
    html! {
        dl.facts {
            (fact("Result", Some(outcome(logged))))
            (fact("Meaning", meaning))
            (fact("SQLSTATE", logged.sqlstate.as_ref().map(plain)))
            (fact("Rows sent", logged.rows.map(number)))
            (fact("Bytes sent", logged.bytes.map(number)))
            (fact("Took", logged.duration_ms.map(|ms| format!("{} ms", number(ms)))))
        }
    }
}

fn caller(actor: &Actor, session: Option<&str>) -> Markup {
    html! {
        dl.facts {
            (fact("Issuer", Some(plain(&actor.issuer))))
            (fact("Subject", Some(filter_link("subject", &actor.subject))))
            (fact("Email", actor.email.as_ref().map(|email| html! {
                (filter_link("email", email))
                @if !actor.email_verified { " " (badge(Tone::Warning, "not verified")) }
            })))
            (fact("Session", session.map(|session| filter_link("session", session))))
            (fact("Client", actor.client_id.as_ref().map(plain)))
            (fact("Address", actor.client_ip.map(plain)))
            @for (name, value) in &actor.claims {
                (fact(name, Some(html! { code { (plain(value)) } })))
            }
        }
    }
}

fn access(query: &Submission) -> Markup {
    let none = || html! { span.muted { "none" } };
    let mapping = query.mapping.as_ref().map_or_else(none, |it| mappings::who(&it.who));
    let tables = html! {
        @for (at, table) in query.tables.iter().enumerate() {
            @if at > 0 { ", " } (filter_link("table", table))
        }
        @if query.tables.is_empty() { span.muted { "none recorded" } }
    };
    html! {
        dl.facts {
            (fact("Source", Some(query.source.as_ref().map_or_else(none, |it| filter_link("source", it)))))
            (fact("Role", Some(query.role.as_ref().map_or_else(none, |it| filter_link("role", it)))))
            (fact("Tables", Some(tables)))
            (fact("Mapping", Some(mapping)))
            (fact("Revision", query.revision.map(|it| html! {
                a href=(mappings::revision_link(it)) { (it) }
            })))
        }
    }
}
