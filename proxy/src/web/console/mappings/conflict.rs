//! Handles a draft that is based on an outdated revision, because another admin changed the
//! mappings meanwhile.

use dq_api::Error;
use dq_api::mapping::Difference;
use maud::{Markup, html};

use super::draft::{Draft, Intent};
use super::history;
use crate::policy::{Admin, Manager};
use crate::service::Service;
use crate::web::console::view::{self, Page, Section, Tone};

const MAX_CHANGES_SHOWN: usize = 5;

pub struct Conflict {
    /// The same input, rebased on the current revision.
    pub draft: Draft,
    /// Whether the admin can go on with the draft. They cannot if its mapping is gone.
    pub is_open: bool,
    /// Tells the admin what changed meanwhile.
    pub explanation: Markup,
}

impl Conflict {
    /// `admin` must have been checked since the conflict was found.
    pub async fn explain(
        service: &Service,
        admin: &Manager<Admin>,
        mut draft: Draft,
    ) -> Result<Self, Error> {
        let now = admin.policy().mappings();
        let before = Some(now.revision.next());
        let mut changes =
            service.mapping_history(admin, before, MAX_CHANGES_SHOWN + 1).await?.changes;
        changes.retain(|change| Some(change.revision) > draft.revision);

        let (is_open, advice) = if draft.old(now).is_ok() {
            match draft.intent {
                Intent::Remove => (true, "Look at what changed, and decide again below."),
                _ => (true, "Your input is kept below. Look at what changed, and review it again."),
            }
        } else {
            let then = service.mappings_at(admin, draft.revision.unwrap_or(now.revision)).await?;
            let added = Difference::between(&then.mappings, &now.mappings).added;
            // Only a twin is the same mapping. Another role for that person is a different one.
            let changed = draft
                .old(&then)?
                .and_then(|old| Some((old, added.iter().find(|it| it.is_twin_of(old))?)));
            match changed {
                None => (false, "Another edit removed the mapping that you chose. It is gone."),
                Some(_) if draft.intent == Intent::Remove => {
                    (false, "Another edit changed the mapping that you chose.")
                }
                Some((old, newer)) => {
                    draft.rebase(old, newer);
                    let advice = "Another edit changed the same mapping. Your input is kept below, \
                                  and the fields that you did not touch have the newer values.";
                    (true, advice)
                }
            }
        };
        let explanation = html! {
            (view::notice(Tone::Warning, "Not saved: the mappings changed meanwhile.", html! {
                (advice)
            }))
            @for change in changes.iter().take(MAX_CHANGES_SHOWN) { (history::card(change)) }
            @if changes.len() > MAX_CHANGES_SHOWN {
                p.help {
                    "The " a href="history" target="_blank" { "history" }
                    " has the changes before these."
                }
            }
        };
        draft.revision = Some(now.revision);
        Ok(Self { draft, is_open, explanation })
    }
}

/// The page for a draft whose mapping is gone. It has no form, so that a revoked mapping cannot come
/// back by one more click on Save.
pub fn nothing_left(draft: &Draft, explanation: Markup) -> Page {
    const TITLE: &str = "Nothing was changed";
    let as_new = serde_urlencoded::to_string(Draft { was: None, ..draft.clone() });
    let actions = html! {
        @if draft.intent != Intent::Remove && let Ok(as_new) = as_new {
            a.button.quiet href={ "mapping?" (as_new) } { "Use your input for a new mapping" }
        }
        a.button href=(draft.list_link(&[])) { "Back to the mappings" }
    };
    Page::new(Section::Mappings, TITLE, html! { (view::heading(TITLE, "", actions)) (explanation) })
}
