//! Saves an edit of the mappings, for both the API and the console.

use dq_api::mapping::{EditReply, EditRequest, Mappings, Review};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;

use super::Service;
use crate::audit::AppendError;
use crate::policy::{Admin, Manager, Plan};

/// An attempt fails only when another edit was saved, so this many concurrent edits all succeed.
const MAX_ATTEMPTS: usize = 50;

impl Service {
    /// Saves the edit. If it names a revision that has moved, it is refused, unless this very edit
    /// is what moved it.
    pub async fn edit_mappings(
        &self,
        admin: &Manager<Admin>,
        request: &EditRequest,
    ) -> Result<EditReply, Error> {
        let mut checked_again = None;
        for _ in 0..MAX_ATTEMPTS {
            let admin = checked_again.as_ref().unwrap_or(admin);
            if let Some(review) = self.saved_earlier(admin, request).await? {
                let saved_as = Some(review.decided_on.next());
                return Ok(EditReply { review, saved_as, repeated: true });
            }
            let plan = admin.plan(request)?;
            if self.save(admin, &plan).await? {
                let review = plan.review;
                let saved_as = (!review.difference.is_empty()).then(|| review.decided_on.next());
                return Ok(EditReply { review, saved_as, repeated: false });
            }
            // The edit that came first may have blocked this admin.
            checked_again = Some(self.manager(admin.caller(), "change the mappings").await?);
        }
        Err(ErrorCode::Conflict
            .because("other admins kept changing the mappings, so nothing was changed")
            .with_hint("try again"))
    }

    /// Saves an edit for `PUT /v1/mappings`, where any revision but the current one is a conflict.
    /// Gives the mappings that the store holds afterwards.
    pub async fn replace_mappings(
        &self,
        admin: &Manager<Admin>,
        request: &EditRequest,
    ) -> Result<(Mappings, Review), Error> {
        let plan = admin.plan(request)?;
        let is_saved = self.save(admin, &plan).await?;
        let found = self.policies.current().await.map_err(|_| unconfirmed())?;
        if !is_saved {
            return Err(found.revision().conflict(plan.review.decided_on));
        }
        Ok((found.mappings().clone(), plan.review))
    }

    /// Returns false if another edit was saved since the plan was made.
    async fn save(&self, admin: &Manager<Admin>, plan: &Plan) -> Result<bool, Error> {
        let difference = plan.review.difference.clone();
        if difference.is_empty() {
            return Ok(true);
        }
        match self.audit.change_mappings(admin, &plan.proposed, difference).await {
            Ok(()) => Ok(true),
            Err(AppendError::Stale) => Ok(false),
            Err(_) => Err(unconfirmed()),
        }
    }

    /// The review of `request`, if this admin has already saved it on the revision that it names,
    /// and nobody has undone it since.
    async fn saved_earlier(
        &self,
        admin: &Manager<Admin>,
        request: &EditRequest,
    ) -> Result<Option<Review>, Error> {
        let policy = admin.policy();
        let Some(base) = request.revision.filter(|it| *it < policy.revision()) else {
            return Ok(None);
        };
        let before = Some(base.next().next());
        let (caller, current) = (admin.caller(), &policy.mappings().mappings);
        let change = self.mapping_history(admin, before, 1).await?.changes.pop().filter(|it| {
            (&it.actor.issuer, &*it.actor.subject) == (caller.issuer(), caller.subject())
                && it.difference.holds_in(current)
        });
        let Some(change) = change else { return Ok(None) };
        let then = policy.with_mappings(self.mappings_at(admin, base).await?);
        let review = then.plan(&request.edit, Timestamp::now()).ok().map(|plan| plan.review);
        Ok(review.filter(|review| review.difference == change.difference))
    }
}

fn unconfirmed() -> Error {
    ErrorCode::Unavailable
        .because("the store did not confirm the change, which may or may not have been saved")
        .with_hint("read the mappings again before you repeat it")
}
