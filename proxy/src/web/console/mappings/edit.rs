//! The steps of an edit: the form, the review, and saving. Each step names the revision that the
//! admin saw, and any failure shows their input again.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};
use serde::Deserialize;

use super::conflict::{self, Conflict};
use super::draft::{Draft, Intent};
use super::{form, history, review};
use crate::policy::Admin;
use crate::service::Service;
use crate::web::console::access::parse_form;
use crate::web::console::view::{self, ErrorPage};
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
            draft = Draft::of(old);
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
    match try_step(step, service, admin, &draft).await {
        Ok(response) => Ok(response),
        Err(error) if error.code == ErrorCode::Conflict => {
            let admin = admin.checked_again(service).await?;
            let Conflict { draft, explanation } = Conflict::explain(service, &admin, draft).await?;
            let page = match draft {
                Some(draft) => show_draft(service, &admin, &draft, explanation)?,
                None => conflict::nothing_left(explanation).into_response(),
            };
            Ok((StatusCode::CONFLICT, page).into_response())
        }
        Err(error) if draft.intent == Intent::Remove => Err(error.into()),
        Err(error) => {
            let page = form::page(service.config(), admin, &draft, view::error_notice(&error));
            Ok((view::status(&error), page).into_response())
        }
    }
}

async fn try_step(
    step: Step,
    service: &Service,
    admin: &Authorized<Admin>,
    draft: &Draft,
) -> Result<Response, Error> {
    let policy = admin.policy();
    let decided_on = draft
        .revision
        .ok_or_else(|| ErrorCode::BadRequest.because("the form names no revision"))?;
    if decided_on != policy.revision() {
        return Err(policy.conflict(decided_on));
    }
    Ok(match step {
        Step::Edit => show_draft(service, admin, draft, html! {})?,
        Step::Review => review::page(admin, draft, html! {})?.into_response(),
        Step::Save => {
            let proposed = draft.applied_to(policy.mappings())?;
            service.change_mappings(admin, &proposed).await?;
            Redirect::to(&format!("mappings?saved={}", history::next_revision(decided_on)))
                .into_response()
        }
    })
}

/// Shows the draft's form. A removal has no form, so its review is shown.
fn show_draft(
    service: &Service,
    admin: &Authorized<Admin>,
    draft: &Draft,
    above: Markup,
) -> Result<Response, Error> {
    Ok(match draft.intent {
        Intent::Remove => review::page(admin, draft, above)?.into_response(),
        _ => form::page(service.config(), admin, draft, above).into_response(),
    })
}
