//! The page that lists the requests for an approver's roles.

use axum::extract::State;
use axum::http::Uri;
use dq_api::RequestId;
use dq_api::access_request::{RequestStatus, duration_text};
use maud::{Markup, html};

use super::{person, state_badge};
use crate::policy::Approver;
use crate::service::RequestListing;
use crate::web::console::view::{self, ErrorPage, Page, Section, link, plain, time};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

pub async fn list(
    State(console): ConsoleState,
    approver: Authorized<Approver>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let listing: RequestListing = query_string(&uri)?;
    let page = console.service.requests_to_decide(&approver, listing).await?;
    let to_page = |all: bool, before: Option<RequestId>| {
        let before = before.map(|id| id.to_string()).unwrap_or_default();
        link("requests", [("all", if all { "true" } else { "" }), ("before", &before)])
    };
    let roles = approver.roles().into_iter().map(|(source, role)| format!("{source} / {role}"));
    let about = html! { "You decide who gets " (plain(Vec::from_iter(roles).join(", "))) "." };
    let body = html! {
        (view::heading("Requests", about, html! {
            nav.ranges aria-label="Which requests" {
                @for (all, name) in [(false, "Open"), (true, "Last 30 days")] {
                    a href=(to_page(all, None)) aria-current=[(all == listing.all).then_some("true")] {
                        (name)
                    }
                }
            }
        }))
        @if page.requests.is_empty() {
            (view::empty(if listing.all { "No requests" } else { "No open requests" }, html! {
                p { "People ask for a role with " code { "dqctl request" } ", and send you its link." }
            }))
        } @else {
            .card.flush { (table(&page.requests)) }
        }
        (view::pager(
            ("Newest", listing.before.map(|_| to_page(listing.all, None))),
            "",
            ("Older", page.next.map(|next| to_page(listing.all, Some(next)))),
        ))
    };
    Ok(Page::new(Section::Requests, "Requests", body))
}

fn table(requests: &[RequestStatus]) -> Markup {
    html! {
        table.requests {
            thead { tr {
                th.when { "Asked (UTC)" } th { "Who" } th { "For" } th.reason { "Their reason" }
                th.state { "State" } th.open { span.unseen { "Open" } }
            } }
            tbody {
                @for RequestStatus { request, state, .. } in requests {
                    tr {
                        td { (time(request.requested_at)) }
                        td { (person(&request.requester)) }
                        td {
                            (plain(&request.source)) " / " (plain(&request.role))
                            small { "for " (duration_text(request.duration_seconds)) }
                        }
                        td.reason { span.clamp { (plain(&request.reason)) } }
                        td { (state_badge(*state)) }
                        td.open { a href={ "request?id=" (request.id) } { "View" } }
                    }
                }
            }
        }
    }
}
