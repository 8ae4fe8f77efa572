//! What an approver may decide, and the edit of the mappings that an approval makes.

use dq_api::access_request::{AccessRequest, Decision, Person, RequestState, RequestStatus};
use dq_api::mapping::{Edit, Effect, Mapping, NewGrant, fold_email};
use dq_api::{Error, ErrorCode, RoleName, SourceName};
use jiff::Timestamp;

use super::asking::{check_reason, selector_of};
use super::check_open;
use crate::auth::Caller;
use crate::policy::{Approver, Manager, Plan, Policy, matching};
use crate::store::StoredRequest;

const NOTE_PREFIX: &str = "request ";

/// Proof that an approver may approve a request, at one revision of the mappings.
pub struct Approval {
    plan: Option<Plan>,
    expires_at: Timestamp,
}

impl Approval {
    /// The edit to save. `None` if the requester already has a mapping that lasts as long.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    pub fn decision(&self, approver: &Caller) -> Decision {
        let revision = self.plan().map(|it| it.proposed.revision.next());
        Decision { expires_at: Some(self.expires_at), revision, ..Decision::now(approver.actor()) }
    }
}

impl Manager<Approver> {
    /// The roles whose requests this approver sees and decides.
    pub fn roles(&self) -> Vec<(&SourceName, &RoleName)> {
        let roles = self.policy().config.requestable_roles();
        let theirs = roles.filter(|role| {
            role.approvers.iter().any(|entry| matching::matches(entry, self.caller()))
        });
        theirs.map(|role| (role.named.source_name, role.named.name)).collect()
    }

    /// The request as this approver sees it.
    pub fn request_status(&self, stored: &StoredRequest) -> RequestStatus {
        let mut status = self.policy().request_status(stored);
        if status.state == RequestState::Open
            && let Err(error) = self.check_not_own(&stored.request.requester)
        {
            status.obstacle = Some(error.message);
        }
        status
    }

    pub fn approval(&self, stored: &StoredRequest) -> Result<Approval, Error> {
        let (request, now) = (&stored.request, Timestamp::now());
        check_open(stored)?;
        self.check_not_own(&request.requester)?;
        self.policy().check_grantable(stored)?;
        // As for `--expires`, the time is counted from the next whole second.
        let end = (now.as_second() + 1).saturating_add_unsigned(request.duration_seconds);
        let expires_at = Timestamp::from_second(end)
            .map_err(|_| ErrorCode::BadRequest.because("the request's duration is too long"))?;
        let grant = self.policy().grant_for(request, expires_at, now)?;
        let plan = grant.map(|it| self.policy().plan(&Edit::Add(it), now)).transpose()?;
        Ok(Approval { plan, expires_at })
    }

    pub fn denial(&self, stored: &StoredRequest, reason: Option<&str>) -> Result<Decision, Error> {
        check_open(stored)?;
        reason.map(check_reason).transpose()?;
        Ok(Decision { reason: reason.map(String::from), ..Decision::now(self.caller().actor()) })
    }

    /// One person can have another subject for each client or issuer, so an equal email counts too.
    fn check_not_own(&self, requester: &Person) -> Result<(), Error> {
        let approver = self.caller().actor();
        let emails = requester.email.as_deref().zip(approver.email.as_deref());
        let has_same_email =
            emails.is_some_and(|(this, that)| fold_email(this) == fold_email(that));
        if requester.is(approver) || has_same_email {
            return Err(ErrorCode::Forbidden
                .because("nobody can approve their own request")
                .with_hint("send its link to another approver"));
        }
        Ok(())
    }
}

impl Policy {
    /// The grant that gives the requester the role until `expires_at`, unless they have such a one.
    /// A mapping of theirs that ends sooner is extended, and keeps its priority and an admin's note.
    fn grant_for(
        &self,
        request: &AccessRequest,
        expires_at: Timestamp,
        now: Timestamp,
    ) -> Result<Option<NewGrant>, Error> {
        let (source, role) = (request.source.clone(), request.role.clone());
        let effect = Effect::Grant { source: source.clone(), role: role.clone(), priority: 0 };
        let wanted = Mapping::new(selector_of(request)?, effect, Some(expires_at), None);
        let of_role = self
            .mappings
            .mappings
            .iter()
            .filter(|it| it.effect.role() == wanted.effect.role() && !it.has_expired(now));
        let mut theirs = of_role.filter(|it| it.who.covers(&wanted.who));
        if theirs.clone().any(|it| it.lasts_as_long_as(&wanted)) {
            return Ok(None);
        }
        let admins_note = theirs.find_map(|it| {
            it.note.clone().filter(|note| it.is_twin_of(&wanted) && !note.starts_with(NOTE_PREFIX))
        });
        Ok(Some(NewGrant {
            who: wanted.who,
            source,
            role,
            priority: None,
            default: false,
            expires_at: Some(expires_at),
            // The requester's reason stays out of the mappings, which admins export and apply.
            note: admins_note.or_else(|| Some(format!("{NOTE_PREFIX}{}", request.id))),
            replace: true,
        }))
    }
}
