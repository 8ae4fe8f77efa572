//! The steps of an edit: the form, the review, and saving. Each step names the revision that the
//! admin saw, and any failure shows their input again.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CACHE_CONTROL;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::{Error, ErrorCode, Revision};
use maud::{Markup, html};
use serde::Deserialize;

use super::conflict::{self, Conflict};
use super::draft::{Draft, Intent};
use super::{form, review};
use crate::policy::Admin;
use crate::service::Service;
use crate::web::console::access::parse_form;
use crate::web::console::view::{self, ErrorPage, Page};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

/// The button that was pressed.
#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
enum Step {
    Edit,
    Review,
    Save,
}

pub async fn open(
    State(console): ConsoleState,
    admin: Authorized<Admin>,
    uri: Uri,
) -> Result<Response, ErrorPage> {
    let (mut draft, now): (Draft, _) = (query_string(&uri)?, admin.policy().mappings());
    // A URL with a revision holds a form that was kept during a sign-in, and is shown as it is.
    if draft.revision.is_none() {
        if let Some(old) = draft.old(now)?.filter(|_| draft.intent != Intent::Remove) {
            draft = Draft { search: draft.search, page: draft.page, ..Draft::of(old) };
        }
        draft.revision = Some(now.revision);
    }
    run_step(Step::Edit, &console.service, &admin, draft).await
}

pub async fn submit(
    State(console): ConsoleState,
    admin: Authorized<Admin>,
    form: Bytes,
) -> Result<Response, ErrorPage> {
    run_step(parse_form(&form)?, &console.service, &admin, parse_form(&form)?).await
}

async fn run_step(
    step: Step,
    service: &Service,
    admin: &Authorized<Admin>,
    draft: Draft,
) -> Result<Response, ErrorPage> {
    let response = match try_step(step, service, admin, &draft).await {
        Ok(response) => response,
        Err(error) if error.code == ErrorCode::Conflict => {
            let admin = admin.checked_again(service).await?;
            let Conflict { draft, is_open, explanation } =
                Conflict::explain(service, &admin, draft).await?;
            let page = if is_open {
                show_draft(service, &admin, &draft, explanation)?
            } else {
                conflict::nothing_left(&draft, explanation)
            };
            (StatusCode::CONFLICT, page).into_response()
        }
        Err(error) if draft.intent == Intent::Remove => return Err(error.into()),
        Err(error) => {
            let page = form::page(service.config(), admin, &draft, view::error_notice(&error));
            (view::status(&error), page).into_response()
        }
    };
    // Under the console's usual `no-store`, the browser's Back button would lose what was typed.
    Ok(([(CACHE_CONTROL, "private, no-cache")], response).into_response())
}

async fn try_step(
    step: Step,
    service: &Service,
    admin: &Authorized<Admin>,
    draft: &Draft,
) -> Result<Response, Error> {
    let current = admin.policy().revision();
    let decided_on = draft
        .revision
        .ok_or_else(|| ErrorCode::BadRequest.because("the form names no revision"))?;
    Ok(match step {
        Step::Save => save(service, admin, draft, decided_on).await?.into_response(),
        _ if decided_on != current => return Err(current.conflict(decided_on)),
        Step::Edit => show_draft(service, admin, draft, html! {})?.into_response(),
        Step::Review => review::page(admin, draft, html! {})?.into_response(),
    })
}

async fn save(
    service: &Service,
    admin: &Authorized<Admin>,
    draft: &Draft,
    decided_on: Revision,
) -> Result<Redirect, Error> {
    let request = draft.request(&service.mappings_at(admin, decided_on).await?)?;
    let reply = service.edit_mappings(admin, &request).await?;
    let saved = reply.saved_as.ok_or_else(review::changes_nothing)?.to_string();
    let repeated = if reply.repeated { "true" } else { "" };
    Ok(Redirect::to(&draft.list_link(&[("saved", &saved), ("repeated", repeated)])))
}

/// Shows the draft's form. A removal has no form, so its review is shown.
fn show_draft(
    service: &Service,
    admin: &Authorized<Admin>,
    draft: &Draft,
    above: Markup,
) -> Result<Page, Error> {
    match draft.intent {
        Intent::Remove => review::page(admin, draft, above),
        _ => Ok(form::page(service.config(), admin, draft, above)),
    }
}
