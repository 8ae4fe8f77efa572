//! The rules for editing the mappings. The API, `dqctl` and the console all go through
//! [`Policy::plan`], which does no I/O.

mod apply;
mod defaults;
mod priority;
mod select;
mod warnings;

use dq_api::mapping::{Difference, Edit, EditRequest, Mapping, Mappings, Review, with_list};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;

use super::{Manager, Policy, ReadsMappings, matching, names};

/// Each of these is compared with every other mapping, so their number is limited.
const MAX_MAPPINGS_EXAMINED: usize = 50;

/// The outcome of an edit that is not saved yet.
#[derive(Debug)]
pub struct Plan {
    /// The mappings after the edit, with the revision that they are based on.
    pub proposed: Mappings,
    pub review: Review,
}

impl Policy {
    /// Works out what `edit` does to these mappings at the time `now`. Only added mappings are
    /// checked against the configuration, so that an old mapping whose role was removed does not
    /// prevent other edits.
    pub fn plan(&self, edit: &Edit, now: Timestamp) -> Result<Plan, Error> {
        // With very many mappings this takes seconds, for which no query must wait.
        tokio::task::block_in_place(|| self.plan_blocking(edit, now))
    }

    fn plan_blocking(&self, edit: &Edit, now: Timestamp) -> Result<Plan, Error> {
        let apply::Applied { mappings, dropped_twins } = self.apply(edit, now)?;
        let difference = Difference::between(&self.mappings.mappings, &mappings);
        difference.added.iter().try_for_each(|it| names::check_names(&self.config, it))?;

        let is_in_force = |it: &&Mapping| self.is_in_force(it, now);
        let effects = Effects {
            added: difference.added.iter().filter(is_in_force).collect(),
            removed: difference.removed.iter().filter(is_in_force).collect(),
            after: mappings.iter().filter(is_in_force).collect(),
            lifted_blocks: difference.lifted_blocks(&mappings, now),
            dropped_twins: &dropped_twins,
        };
        let (defaults, warnings) = (effects.defaults(), effects.warnings());
        let revision = self.revision();
        Ok(Plan {
            review: Review { decided_on: revision, difference, defaults, warnings },
            proposed: Mappings { revision, mappings },
        })
    }
}

impl<P: ReadsMappings> Manager<P> {
    /// Plans the edit, and applies the safeguards for an edit that a person makes: it was decided on
    /// this revision, does not block its author, and lifts no block by accident.
    pub fn plan(&self, request: &EditRequest) -> Result<Plan, Error> {
        let (policy, now) = (self.policy(), Timestamp::now());
        if let Some(stale) = request.revision.filter(|it| *it != policy.revision()) {
            return Err(policy.revision().conflict(stale));
        }
        let plan = policy.plan(&request.edit, now)?;
        let difference = &plan.review.difference;
        let blocks_author =
            |it: &&Mapping| it.is_block_at(now) && matching::may_match(&it.who, self.caller());
        if let Some(block) = difference.added.iter().find(blocks_author) {
            let problem = "would block you, and admins cannot block themselves";
            return Err(names::invalid(block, problem).with_hint("ask another admin"));
        }
        let may_unblock = request.unblock || matches!(request.edit, Edit::Unblock { .. });
        if plan.review.lifts_a_block() && !may_unblock {
            let lead = "nothing was changed, since this would lift, narrow or shorten a block";
            let lifted = difference.lifted_blocks(&plan.proposed.mappings, now);
            return Err(ErrorCode::BadRequest
                .because(with_list(lead, lifted))
                .with_hint("if you mean to, add --unblock"));
        }
        Ok(plan)
    }
}

/// What an edit does to the mappings that are in force. The review is made from this.
struct Effects<'a> {
    added: Vec<&'a Mapping>,
    removed: Vec<&'a Mapping>,
    /// Every mapping that is in force after the edit.
    after: Vec<&'a Mapping>,
    lifted_blocks: Vec<&'a Mapping>,
    dropped_twins: &'a [Mapping],
}

/// The first few of `mappings`, which are compared with all the others.
fn examined<'a>(mappings: &[&'a Mapping]) -> impl Iterator<Item = &'a Mapping> {
    mappings.iter().copied().take(MAX_MAPPINGS_EXAMINED)
}
