//! An edit, from its form through its review to the store. Each step names the revision that the
//! admin saw, and whatever stops it gives their input back.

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
use crate::web::console::gate::fields;
use crate::web::console::view::{self, Problem};
use crate::web::console::{Shared, Visit};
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
    State(console): Shared,
    admin: Visit<Admin>,
    uri: Uri,
) -> Result<Response, Problem> {
    let (mut draft, now): (Draft, _) = (query_string(&uri)?, admin.policy().mappings());
    // With a revision, it is a form that was kept through a sign-in.
    if draft.revision.is_none() {
        if let Some(old) = draft.old(now)?.filter(|_| draft.intent != Intent::Remove) {
            draft = Draft::of(old);
        }
        draft.revision = Some(now.revision);
    }
    take(Step::Edit, &console.service, &admin, draft).await
}

pub async fn submit(
    State(console): Shared,
    admin: Visit<Admin>,
    form: Bytes,
) -> Result<Response, Problem> {
    take(fields(&form)?, &console.service, &admin, fields(&form)?).await
}

async fn take(
    step: Step,
    service: &Service,
    admin: &Visit<Admin>,
    draft: Draft,
) -> Result<Response, Problem> {
    match attempt(step, service, admin, &draft).await {
        Ok(response) => Ok(response),
        Err(error) if error.code == ErrorCode::Conflict => {
            let admin = admin.checked_again(service).await?;
            let Conflict { draft, account } = Conflict::study(service, &admin, draft).await?;
            let page = match draft {
                Some(draft) => show(service, &admin, &draft, account)?,
                None => conflict::nothing_left(account).into_response(),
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

async fn attempt(
    step: Step,
    service: &Service,
    admin: &Visit<Admin>,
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
        Step::Edit => show(service, admin, draft, html! {})?,
        Step::Review => review::page(admin, draft, html! {})?.into_response(),
        Step::Save => {
            let proposed = draft.applied_to(policy.mappings())?;
            service.change_mappings(admin, &proposed).await?;
            Redirect::to(&format!("mappings?saved={}", history::after(decided_on))).into_response()
        }
    })
}

/// A removal has no form, and begins at its review.
fn show(
    service: &Service,
    admin: &Visit<Admin>,
    draft: &Draft,
    above: Markup,
) -> Result<Response, Error> {
    Ok(match draft.intent {
        Intent::Remove => review::page(admin, draft, above)?.into_response(),
        _ => form::page(service.config(), admin, draft, above).into_response(),
    })
}
