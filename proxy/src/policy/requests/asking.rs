//! Which roles a caller may request, and the checks of a new request.

use dq_api::access_request::{AccessRequest, NewRequest, duration_text};
use dq_api::limits::MAX_REASON_BYTES;
use dq_api::mapping::{Identity, Selector, SelectorFields};
use dq_api::text::is_invisible;
use dq_api::{Error, ErrorCode, RequestId, RoleName, SourceName};
use jiff::{SignedDuration, Timestamp};

use crate::auth::{Caller, Purpose};
use crate::config::RequestableRole;
use crate::policy::{Policy, matching};
use crate::store::StoredRequest;

/// A request holds the groups that its token had, so it must not stay open for long.
const TIME_TO_DECIDE: SignedDuration = SignedDuration::from_hours(24);
const SUGGESTED_SECONDS: u64 = 60 * 60;
const MAX_ROLES_SHOWN: usize = 10;

impl Policy {
    /// Fails unless `caller` may use the routes of a requester.
    pub fn check_requester(&self, caller: &Caller) -> Result<(), Error> {
        if caller.purpose() != Purpose::Query {
            return Err(ErrorCode::Forbidden
                .because("this is a manage token, and a request belongs to a login that queries")
                .with_hint("sign in with `dqctl login`"));
        }
        self.refuse_if_blocked(caller)
    }

    /// The roles that `caller` may request and does not have now.
    pub fn roles_to_request(&self, caller: &Caller) -> Vec<RequestableRole<'_>> {
        let is_wanted = |role: &RequestableRole<'_>| {
            role.entry_of(caller).is_some()
                && self.access(caller, role.named.source_name, role.named.name).is_none()
        };
        self.config.requestable_roles().filter(is_wanted).collect()
    }

    /// Adds the command that requests a role to the refusal of a caller who lacks it. `source` and
    /// `role` are what the caller named.
    pub fn suggest_request(
        &self,
        refusal: Error,
        caller: &Caller,
        source: Option<&SourceName>,
        role: Option<&RoleName>,
    ) -> Error {
        if refusal.code != ErrorCode::NoMapping {
            return refusal;
        }
        let wanted = self.roles_to_request(caller).into_iter().find(|it| {
            source.is_none_or(|source| source == it.named.source_name)
                && role.is_none_or(|role| role == it.named.name)
        });
        let Some(wanted) = wanted else { return refusal };
        let first = refusal.hint.as_ref().map_or(String::new(), |hint| format!("{hint}; or "));
        refusal
            .with_hint(format!("{first}your user can request a role with `{}`", wanted.command()))
    }

    pub fn new_request(&self, caller: &Caller, new: &NewRequest) -> Result<StoredRequest, Error> {
        self.check_requester(caller)?;
        let NewRequest { source, role, duration_seconds, reason } = new.clone();
        let found =
            self.requestable(&source, &role).and_then(|it| Some((it, it.entry_of(caller)?)));
        let (requestable, entry) = found.ok_or_else(|| self.not_requestable(caller))?;
        let max = requestable.requests.max.as_secs();
        if !(1..=max).contains(&duration_seconds) {
            return Err(ErrorCode::BadRequest
                .because(format!("the role {role} is given for 1s to {}", duration_text(max)))
                .with_hint("change --for"));
        }
        check_reason(&reason)?;
        if self.access(caller, &source, &role).is_some_and(|it| it.expires_at.is_none()) {
            return Err(ErrorCode::Conflict
                .because(format!("this login already has the role {role}, with no expiry"))
                .with_hint(format!("query with --source {source} --role {role}")));
        }
        let requested_at = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let request = AccessRequest {
            id: RequestId::generate(),
            requester: caller.actor().into(),
            source,
            role,
            claims: entry.claims.clone(),
            duration_seconds,
            reason,
            requested_at,
            lapses_at: requested_at.checked_add(TIME_TO_DECIDE).unwrap_or(requested_at),
        };
        selector_of(&request)?;
        let role_sha256 = requestable.requests.role_sha256;
        Ok(StoredRequest { request, login: caller.login(), role_sha256, closed: None })
    }

    /// The same error for every role, so that it does not show which roles exist.
    fn not_requestable(&self, caller: &Caller) -> Error {
        let roles = self.config.requestable_roles().filter(|it| it.entry_of(caller).is_some());
        let choices: Vec<_> = roles.take(MAX_ROLES_SHOWN).map(|it| it.flags()).collect();
        let hint = match choices.is_empty() {
            true => "it may request no role: ask an admin for access".into(),
            false => format!("it may request {}", choices.join(", or ")),
        };
        ErrorCode::Forbidden.because("this login may not request that role").with_hint(hint)
    }
}

impl<'a> RequestableRole<'a> {
    /// The command that requests this role.
    pub fn command(&self) -> String {
        let time = duration_text(self.requests.max.as_secs().min(SUGGESTED_SECONDS));
        format!("dqctl request {} --for {time} --reason \"WHY\"", self.flags())
    }

    fn flags(&self) -> String {
        let [source, role] = [self.named.source_name.as_str(), self.named.name.as_str()]
            .map(|name| shlex::try_quote(name).unwrap_or(name.into()));
        format!("--source {source} --role {role}")
    }

    /// The entry of `from` that admits `caller` with the fewest conditions.
    fn entry_of(&self, caller: &Caller) -> Option<&'a Selector> {
        let entries = self.requests.from.iter().filter(|entry| matching::matches(entry, caller));
        entries.min_by_key(|entry| entry.claims.len())
    }
}

/// Whom an approval maps. It fails for a subject that no mapping can name.
pub(super) fn selector_of(request: &AccessRequest) -> Result<Selector, Error> {
    let unchecked = Selector {
        issuer: request.requester.issuer.clone(),
        identity: Identity::Subject(request.requester.subject.clone()),
        claims: request.claims.clone(),
    };
    Selector::try_from(SelectorFields::from(unchecked)).map_err(|cause| {
        ErrorCode::BadRequest.because(format!("no mapping can name this login: {cause}"))
    })
}

pub fn check_reason(reason: &str) -> Result<(), Error> {
    if reason.len() > MAX_REASON_BYTES {
        return Err(
            ErrorCode::BadRequest.because(format!("the reason is over {MAX_REASON_BYTES} bytes"))
        );
    }
    if reason.chars().all(is_invisible) {
        return Err(ErrorCode::BadRequest.because("the reason is empty"));
    }
    Ok(())
}
