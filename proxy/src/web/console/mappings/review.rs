//! The page that shows what a draft would change, before it is saved.

use dq_api::mapping::{Difference, Mapping};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};

use super::draft::{Draft, Intent};
use super::table;
use crate::policy::Admin;
use crate::web::console::Authorized;
use crate::web::console::view::{self, Page, Section, Tone};

pub fn page(admin: &Authorized<Admin>, draft: &Draft, above: Markup) -> Result<Page, Error> {
    const TITLE: &str = "Review the change";
    let (policy, now) = (admin.policy(), admin.policy().mappings());
    let review = admin.plan(&draft.request(now)?)?.review;
    if review.difference.is_empty() {
        return Err(changes_nothing());
    }
    let Difference { added, removed } = &review.difference;
    let is_named =
        |it: &&Mapping| added.iter().chain(removed).any(|other| other.who.has_identity_of(&it.who));
    let staying = now.mappings.iter().filter(is_named).filter(|it| !removed.contains(it));
    let staying = staying.map(|it| (it, table::marks(&policy.marks(it)))).collect();
    // A relative expiry such as `8h` is replaced by the exact time, so that what is saved is what
    // was shown.
    let mut exact = draft.clone();
    if let Some(end) = added.first().and_then(|it| it.expires_at) {
        exact.expires = end.to_string();
    }
    let about =
        format!("Nothing is saved yet. This is the difference from revision {}.", now.revision);
    let body = html! {
        (view::heading(TITLE, about, html! {}))
        (above)
        @for warning in &review.warnings {
            (view::notice(Tone::Warning, &view::sentence(&warning.message), html! {}))
        }
        .card.flush { (table::difference(&review.difference)) }
        @for default in &review.defaults {
            (view::notice(Tone::Plain, &view::sentence(default), html! {}))
        }
        (table::titled("Other mappings of the same callers, which stay", staying))
        form.actions method="post" action="mapping" {
            (admin.form_token())
            (exact.hidden_inputs(|_| true))
            @if draft.intent == Intent::Remove {
                button.danger name="step" value="save" {
                    @if review.lifts_a_block() { "Lift the block" } @else { "Remove the mapping" }
                }
            } @else {
                button.primary name="step" value="save" { "Save" }
                button name="step" value="edit" { "Back to the form" }
            }
            a.button.quiet href=(draft.list_link(&[])) { "Cancel" }
        }
    };
    Ok(Page::new(Section::Mappings, TITLE, body))
}

pub fn changes_nothing() -> Error {
    ErrorCode::BadRequest.because("the mappings already say this, so it would change nothing")
}
