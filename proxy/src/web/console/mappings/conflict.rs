//! Handles a draft that is based on an outdated revision, because another admin changed the
//! mappings meanwhile.

use dq_api::Error;
use dq_api::mapping::{Difference, Effect, Mapping, Mappings};
use maud::{Markup, html};

use super::draft::{Draft, Intent};
use super::{history, table};
use crate::policy::{Admin, Manager};
use crate::service::Service;
use crate::web::console::view::{self, Page, Section, Tone};

const MAX_CHANGES_SHOWN: usize = 5;

pub struct Conflict {
    /// The same input, rebased on the current revision. It is `None` if the mapping that it would
    /// remove is gone.
    pub draft: Option<Draft>,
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
        let before = Some(history::next_revision(now.revision));
        let mut changes =
            service.mapping_history(admin, before, MAX_CHANGES_SHOWN + 1).await?.changes;
        changes.retain(|change| Some(change.revision) > draft.revision);

        let is_gone = draft.old(now).is_err();
        if is_gone {
            let then = service.mappings_at(admin, draft.revision.unwrap_or(now.revision)).await?;
            draft.was = draft
                .old(&then)?
                .and_then(|old| successor(old, &then, now))
                .as_ref()
                .map(table::fingerprint);
        }
        let advice = match (draft.intent, is_gone, &draft.was) {
            (Intent::Remove, true, _) => "The mapping that you chose was changed or removed.",
            (Intent::Remove, false, _) => "Look at what changed, and decide again below.",
            (_, false, _) => {
                "Your input is kept below. Look at what changed, and review yours again."
            }
            (_, true, Some(_)) => {
                "They changed the same mapping. Your input is kept below, and would replace theirs."
            }
            (_, true, None) => {
                "The mapping that you changed is gone. Your input is kept below, as a new one."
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
        Ok(Self {
            draft: (draft.intent != Intent::Remove || !is_gone).then_some(draft),
            explanation,
        })
    }
}

/// Finds the mapping that another admin replaced `old` with. The draft must replace that one: if it
/// were added beside it, the two together could grant more than either admin meant.
fn successor(old: &Mapping, then: &Mappings, now: &Mappings) -> Option<Mapping> {
    let is_block = |it: &Mapping| it.effect == Effect::Block;
    let added = Difference::between(&then.mappings, &now.mappings).added.into_iter();
    let alike =
        added.filter(|it| it.who.has_identity_of(&old.who) && is_block(it) == is_block(old));
    alike.max_by_key(|it| it.is_variant_of(old))
}

pub fn nothing_left(explanation: Markup) -> Page {
    const TITLE: &str = "Nothing was removed";
    let back = html! { a.button href="mappings" { "Back to the mappings" } };
    Page::new(Section::Mappings, TITLE, html! { (view::heading(TITLE, "", back)) (explanation) })
}
