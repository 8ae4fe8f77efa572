//! Who may administer and audit. Whatever needs one of those rights takes a [`Manager`] as proof.

use std::marker::PhantomData;
use std::sync::Arc;

use dq_api::mapping::Selector;
use dq_api::{Error, ErrorCode};

use super::{Login, Policy, matching, refusal};
use crate::auth::{Caller, Purpose};
use crate::config::Access;

pub trait Permission: Send + Sync + 'static {
    const NAME: &'static str;

    fn holders(access: &Access) -> impl Iterator<Item = &Selector>;
}

/// May change the mappings.
pub enum Admin {}
/// May read the log.
pub enum Auditor {}
/// May read the mappings.
pub enum Reader {}

impl Permission for Admin {
    const NAME: &'static str = "an admin";

    fn holders(access: &Access) -> impl Iterator<Item = &Selector> {
        access.admins.iter()
    }
}

impl Permission for Auditor {
    const NAME: &'static str = "an auditor";

    fn holders(access: &Access) -> impl Iterator<Item = &Selector> {
        access.auditors.iter()
    }
}

impl Permission for Reader {
    const NAME: &'static str = "an admin or an auditor";

    fn holders(access: &Access) -> impl Iterator<Item = &Selector> {
        access.admins.iter().chain(&access.auditors)
    }
}

/// A caller who holds the permission `P`, with the policy that said so.
pub struct Manager<P> {
    caller: Caller,
    policy: Arc<Policy>,
    permission: PhantomData<P>,
}

impl<P> Manager<P> {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// For deciding what to offer. It proves nothing.
    pub fn is_also<Other: Permission>(&self) -> bool {
        Arc::clone(&self.policy).manager::<Other>(&self.caller).is_ok()
    }
}

impl Policy {
    pub fn manager<P: Permission>(self: Arc<Self>, caller: &Caller) -> Result<Manager<P>, Error> {
        if caller.purpose() != Purpose::Manage {
            return Err(ErrorCode::Forbidden
                .because("this is a query token, which cannot administer or audit")
                .with_hint("a person can sign in with `dqctl login --manage`"));
        }
        self.refuse_if_blocked(caller)?;
        if !self.lists::<P>(caller) {
            return Err(refusal::not_listed(caller, P::NAME));
        }
        Ok(Manager { caller: caller.clone(), policy: self, permission: PhantomData })
    }

    /// Whether `[access]` gives `login` the permission, blocks aside.
    pub(super) fn lists<P: Permission>(&self, login: &impl Login) -> bool {
        P::holders(&self.config.access).any(|holder| matching::is(holder, login))
    }
}
