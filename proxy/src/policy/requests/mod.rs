//! The rules for requests: who may ask for a role, and what an approval does.

mod approval;
mod asking;

use dq_api::access_request::{CurrentAccess, RequestState, RequestStatus};
use dq_api::{Error, ErrorCode, RoleName, SourceName};
use jiff::Timestamp;

pub use self::approval::Approval;
pub(super) use self::asking::check_reason;
use super::simulated::SimulatedCaller;
use super::{Policy, Principal, matching};
use crate::config::RequestableRole;
use crate::store::StoredRequest;

impl Policy {
    /// The request as its requester sees it.
    pub fn request_status(&self, stored: &StoredRequest) -> RequestStatus {
        let (request, state) = (stored.request.clone(), stored.state(Timestamp::now()));
        let requester = self.requester_of(stored).filter(|it| self.block_of(it).is_none());
        let obstacle = (state == RequestState::Open).then(|| self.check_grantable(stored).err());
        let url = self.config.public_url.as_ref().map(|url| {
            let base = &url[..url::Position::AfterPath];
            format!("{}{}", base.trim_end_matches('/'), request.console_path())
        });
        RequestStatus {
            access: requester.and_then(|it| self.access(&it, &request.source, &request.role)),
            decision: stored.closed.clone().map(|(_, decision)| decision),
            obstacle: obstacle.flatten().map(|error| error.message),
            request,
            state,
            url,
        }
    }

    /// Fails if something has changed, since the request was made, that rules out an approval.
    fn check_grantable(&self, stored: &StoredRequest) -> Result<(), Error> {
        let role = self.requestable(&stored.request.source, &stored.request.role);
        let role = role.filter(|it| it.requests.role_sha256 == stored.role_sha256);
        match role.and(self.requester_of(stored)) {
            None => Err(ErrorCode::Conflict
                .because("the role's configuration has changed since the request was made")
                .with_hint("the requester can withdraw it and ask again")),
            Some(requester) if self.block_of(&requester).is_some() => Err(ErrorCode::Forbidden
                .because("the requester is blocked")
                .with_hint("only an admin can lift the block")),
            Some(_) => Ok(()),
        }
    }

    fn requestable(&self, source: &SourceName, role: &RoleName) -> Option<RequestableRole<'_>> {
        let mut roles = self.config.requestable_roles();
        roles.find(|it| it.named.source_name == source && it.named.name == role)
    }

    /// `None` if their issuer has left the configuration.
    fn requester_of(&self, stored: &StoredRequest) -> Option<SimulatedCaller> {
        Some(SimulatedCaller::new(&stored.login, self.config.issuer(&stored.login.issuer)?))
    }

    /// The longest access to the role that a mapping gives `principal`. Blocks are not considered.
    fn access(
        &self,
        principal: &impl Principal,
        source: &SourceName,
        role: &RoleName,
    ) -> Option<CurrentAccess> {
        self.config.role(source, role)?;
        let theirs = self.unexpired(principal).filter(|mapping| {
            mapping.effect.role() == Some((source, role))
                && matching::matches(&mapping.who, principal)
        });
        let longest = theirs.max_by_key(|mapping| mapping.expires_at.unwrap_or(Timestamp::MAX));
        longest.map(|mapping| CurrentAccess { expires_at: mapping.expires_at })
    }
}

/// Fails unless the request can still be decided or withdrawn.
pub fn check_open(stored: &StoredRequest) -> Result<(), Error> {
    let problem = match (stored.state(Timestamp::now()), &stored.closed) {
        (RequestState::Open, _) => return Ok(()),
        (state, Some((_, decision))) => {
            format!("was already {} by {:?} at {}", state.as_str(), decision.by.name(), decision.at)
        }
        (_, None) => format!("lapsed at {}", stored.request.lapses_at),
    };
    Err(ErrorCode::Conflict.because(format!("the request {problem}, so nothing was changed")))
}
