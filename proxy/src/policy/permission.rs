//! Who may administer and audit. A function that needs such a permission takes a [`Manager`] as
//! proof.

use std::marker::PhantomData;
use std::sync::Arc;

use dq_api::mapping::Selector;
use dq_api::{Error, ErrorCode};

use super::{Policy, Principal, matching, refusal};
use crate::auth::{Caller, Purpose};
use crate::config::Access;

/// A permission that the configuration's `[access]` section gives.
pub trait Permission: Send + Sync + 'static {
    /// What a refusal calls a holder of the permission.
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

/// A caller with a manage token who holds the permission `P`, and the policy that decided so.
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

    /// Whether the caller also holds the permission `Other`. Use it to decide what to display:
    /// acting on that permission needs a `Manager<Other>`.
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
        if !self.is_listed::<P>(caller) {
            return Err(refusal::not_listed(caller, P::NAME));
        }
        Ok(Manager { caller: caller.clone(), policy: self, permission: PhantomData })
    }

    /// Whether `[access]` gives `principal` the permission. Blocks are not considered here.
    pub(super) fn is_listed<P: Permission>(&self, principal: &impl Principal) -> bool {
        P::holders(&self.config.access).any(|holder| matching::matches(holder, principal))
    }
}
