//! Tells a caller who could not read a table where to go instead: to another of their roles, to a
//! role that they can request, or else to the source's contact.

use dq_api::{Error, ErrorCode, RoleName, SourceName};

use crate::auth::Caller;
use crate::config::RequestableRole;
use crate::engines::{ErrorHints, Unreadable};
use crate::policy::Grant;
use crate::service::Service;

/// Of each kind. Each one costs a read of its catalog.
const MAX_ALTERNATIVES: usize = 6;

/// Another role, and the hint to give if it can read what the query needs.
struct Alternative {
    source: SourceName,
    role: RoleName,
    hint: String,
}

impl Service {
    pub(super) async fn point_elsewhere(
        &self,
        caller: &Caller,
        hints: &ErrorHints,
        error: Error,
    ) -> Error {
        let Some(why) = hints.unreadable(&error) else { return error };
        let grant = hints.grant();
        let mut alternatives = self.other_roles(caller, grant, why);
        alternatives.truncate(MAX_ALTERNATIVES);
        alternatives
            .extend(self.roles_to_request(caller, grant, why).into_iter().take(MAX_ALTERNATIVES));
        let roles: Vec<_> = alternatives.iter().map(|it| (&it.source, &it.role)).collect();
        if let Some(found) = hints.first_reader(&self.engines, roles).await {
            return error.with_hint(alternatives.swap_remove(found).hint);
        }
        let source = self.config.sources.get(grant.source());
        // A table that the database says does not exist is far more likely to be a typo.
        let contact = source.and_then(|it| it.contact.as_ref());
        let Some(contact) = contact.filter(|_| error.code != ErrorCode::QueryError) else {
            return error;
        };
        let first = error.hint.as_ref().map_or(String::new(), |hint| format!("{hint}; "));
        error.with_hint(format!("{first}for more access, your user can ask {contact}"))
    }

    /// The caller's other roles, those of the same source first. A table that exists here and is
    /// denied is not the one of that name in another source, so other sources are then left out.
    fn other_roles(&self, caller: &Caller, current: &Grant, why: Unreadable) -> Vec<Alternative> {
        let mut grants = self.policies.cached().grants(caller).unwrap_or_default();
        let is_here = |grant: &Grant| grant.source() == current.source();
        let has_one_source = grants.iter().all(is_here);
        grants.retain(|grant| match is_here(grant) {
            true => grant.role() != current.role(),
            false => why == Unreadable::NotFound,
        });
        grants.sort_by_key(|grant| !is_here(grant));
        let alternative = |grant: &Grant| {
            let (source, role) = (grant.source().clone(), grant.role().clone());
            let flags = format!("--source {source} --role {role}");
            let hint = match is_here(grant) {
                true if has_one_source => {
                    format!("your role {role} can read it: add --role {role}")
                }
                true => format!("your role {role} can read it: add {flags}"),
                false => format!("your source {source} has a table of that name: add {flags}"),
            };
            Alternative { source, role, hint }
        };
        grants.iter().map(alternative).collect()
    }

    /// The roles that the caller can request, chosen and ordered as their other roles are.
    fn roles_to_request(
        &self,
        caller: &Caller,
        current: &Grant,
        why: Unreadable,
    ) -> Vec<Alternative> {
        let policy = self.policies.cached();
        let mut roles = policy.roles_to_request(caller);
        let is_here = |it: &RequestableRole<'_>| it.named.source_name == current.source();
        roles.retain(|it| is_here(it) || why == Unreadable::NotFound);
        roles.sort_by_key(|it| !is_here(it));
        let alternative = |it: &RequestableRole<'_>| {
            let (source, role) = (it.named.source_name.clone(), it.named.name.clone());
            let finding = match is_here(it) {
                true => format!("the role {role} can read it"),
                false => format!("the source {source} has a table of that name"),
            };
            let hint = format!(
                "{finding}: ask your user to run `{}`, and try again once that is approved",
                it.command()
            );
            Alternative { source, role, hint }
        };
        roles.iter().map(alternative).collect()
    }
}
