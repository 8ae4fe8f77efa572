//! The page of one request, with the forms that decide it.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::RequestId;
use dq_api::access_request::{RequestState, RequestStatus, duration_text};
use dq_api::mapping::claims_text;
use maud::{Markup, html};
use serde::Deserialize;

use super::{person, state_badge};
use crate::policy::Approver;
use crate::service::Verdict;
use crate::web::console::access::parse_form;
use crate::web::console::view::{self, ErrorPage, Page, Section, Tone, fact, lines, plain, time};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

#[derive(Deserialize)]
struct Form {
    id: RequestId,
    /// The approver's reason for a denial.
    #[serde(default)]
    reason: String,
}

/// The button that was pressed.
#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
enum Step {
    Approve,
    Deny,
}

pub async fn show(
    State(console): ConsoleState,
    approver: Authorized<Approver>,
    uri: Uri,
) -> Result<Page, ErrorPage> {
    let Form { id, reason } = query_string(&uri)?;
    let status = console.service.request_to_decide(&approver, id).await?;
    Ok(page(&approver, &status, &reason, html! {}))
}

pub async fn decide(
    State(console): ConsoleState,
    approver: Authorized<Approver>,
    form: Bytes,
) -> Result<Response, ErrorPage> {
    let Form { id, reason } = parse_form(&form)?;
    let given = Some(reason.trim()).filter(|reason| !reason.is_empty());
    let (verdict, wanted) = match parse_form(&form)? {
        Step::Approve => (Verdict::Approve, RequestState::Approved),
        Step::Deny => (Verdict::Deny { reason: given }, RequestState::Denied),
    };
    if let Err(error) = console.service.decide_request(&approver, id, verdict).await {
        let approver = approver.checked_again(&console.service).await?;
        let status = console.service.request_to_decide(&approver, id).await?;
        // The second click of a double click finds the first one's decision.
        let is_theirs =
            status.decision.as_ref().is_some_and(|it| it.by.is(approver.caller().actor()));
        if !(is_theirs && status.state == wanted) {
            let status = RequestStatus { obstacle: None, ..status };
            let page = page(&approver, &status, &reason, view::error_notice(&error));
            return Ok((view::status(&error), page).into_response());
        }
    }
    Ok(Redirect::to(&format!("request?id={id}")).into_response())
}

fn page(
    approver: &Authorized<Approver>,
    status: &RequestStatus,
    typed: &str,
    above: Markup,
) -> Page {
    const TITLE: &str = "Request for a role";
    let RequestStatus { request, state, decision, access, obstacle, .. } = status;
    let (requester, is_open) = (&request.requester, *state == RequestState::Open);
    let unverified = requester.email.as_ref().filter(|_| !requester.email_verified);
    let body = html! {
        (view::heading(TITLE, "Times are in UTC.", html! { a.button href="requests" { "All requests" } }))
        (above)
        @if let Some(obstacle) = obstacle {
            (view::notice(Tone::Warning, "You cannot approve this.", html! { (view::sentence(obstacle)) }))
        }
        section.card.stack.editor {
            dl.facts {
                (fact("State", Some(state_badge(*state))))
                (fact("Who", Some(person(requester))))
                (fact("Email", unverified.map(|email| html! {
                    (plain(email)) " " (view::badge(Tone::Warning, "not verified"))
                })))
                (fact("Role", Some(html! { strong { (plain(&request.source)) " / " (plain(&request.role)) } })))
                (fact("Only with", (!request.claims.is_empty()).then(|| plain(claims_text(&request.claims)))))
                (fact("How long", Some(html! {
                    strong { (duration_text(request.duration_seconds)) } ", counted from the approval"
                })))
                (fact("Asked", Some(time(request.requested_at))))
                (fact(if is_open { "Lapses" } else { "Lapsed" }, decision.is_none().then(|| time(request.lapses_at))))
                @if let Some(decision) = decision {
                    (fact("Closed", Some(html! { (time(decision.at)) ", by " (plain(decision.by.name())) })))
                    (fact("Denied because", decision.reason.as_ref().map(plain)))
                    (fact("Approved until", decision.expires_at.map(time)))
                }
                (fact("Access now", Some(match access.map(|it| it.expires_at) {
                    Some(Some(end)) => html! { "They have the role until " (time(end)) },
                    Some(None) => html! { "They have the role, with no expiry" },
                    None => html! { "They do not have the role" },
                })))
            }
            .stack {
                h2 { "Their reason" small { "in their own words, which dq has not checked" } }
                pre { (lines(&request.reason)) }
            }
            @if is_open { (forms(approver, status, typed)) }
        }
    };
    Page::new(Section::Requests, TITLE, body)
}

/// There are two forms, so that Enter in the reason for a denial cannot approve.
fn forms(approver: &Authorized<Approver>, status: &RequestStatus, typed: &str) -> Markup {
    let hidden = html! {
        (approver.form_token())
        input type="hidden" name="id" value=(status.request.id);
    };
    html! {
        @if status.obstacle.is_none() {
            form.actions method="post" action="request" {
                (hidden)
                button.primary name="step" value="approve" {
                    "Approve for " (duration_text(status.request.duration_seconds))
                }
            }
        }
        form.search method="post" action="request" {
            (hidden)
            (view::field("Or deny it, with a reason if you like", "", html! {
                input name="reason" value=(typed) autocomplete="off";
            }))
            button name="step" value="deny" { "Deny" }
        }
    }
}
