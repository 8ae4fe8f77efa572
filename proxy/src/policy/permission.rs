//! Who may administer, audit, approve and reveal. A function that needs such a permission takes a
//! [`Manager`] as proof.

use std::marker::PhantomData;
use std::sync::Arc;

use dq_api::mapping::Selector;
use dq_api::{Error, ErrorCode};

use super::{Policy, Principal, matching, refusal};
use crate::auth::{Caller, Purpose};
use crate::config::Config;

/// A permission that the configuration gives to the holders of manage tokens.
pub trait Permission: Send + Sync + 'static {
    /// What a refusal calls a holder of the permission.
    const NAME: &'static str;
    /// What a refusal says about how to get it.
    const HINT: &'static str = "the operator lists admins and auditors under `[access]`";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector>;
}

/// May change the mappings.
pub enum Admin {}
/// May read the log.
pub enum Auditor {}
/// May read the mappings.
pub enum Reader {}
/// May decide the requests for at least one role.
pub enum Approver {}
/// May reveal the pseudonyms of at least one source.
pub enum Revealer {}
/// May sign in to the console. This allows nothing by itself: each page needs its own permission.
pub enum ConsoleUser {}

/// The permissions whose holders may see the mappings, their history and the review of an edit.
pub trait ReadsMappings: Permission {}
impl ReadsMappings for Admin {}
impl ReadsMappings for Reader {}

impl Permission for Admin {
    const NAME: &'static str = "an admin";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        config.access.admins.iter()
    }
}

impl Permission for Auditor {
    const NAME: &'static str = "an auditor";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        config.access.auditors.iter()
    }
}

impl Permission for Reader {
    const NAME: &'static str = "an admin or an auditor";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        Admin::holders(config).chain(Auditor::holders(config))
    }
}

impl Permission for Approver {
    const NAME: &'static str = "an approver";
    const HINT: &'static str = "the operator lists `approvers` under a role's `requests`";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        config.requestable_roles().flat_map(|role| role.approvers)
    }
}

impl Permission for Revealer {
    const NAME: &'static str = "allowed to reveal";
    const HINT: &'static str = "the operator lists `who` may, under a source's `reveal`";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        config.sources.values().flat_map(|source| &source.reveal).flat_map(|reveal| &reveal.who)
    }
}

impl Permission for ConsoleUser {
    const NAME: &'static str = "an admin or an auditor, and has no other page in the console";

    fn holders(config: &Config) -> impl Iterator<Item = &Selector> {
        Reader::holders(config).chain(Approver::holders(config)).chain(Revealer::holders(config))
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
            return Err(refusal::not_listed(caller, P::NAME, P::HINT));
        }
        Ok(Manager { caller: caller.clone(), policy: self, permission: PhantomData })
    }

    /// Whether the configuration gives `principal` the permission. Blocks are not considered here.
    pub(super) fn is_listed<P: Permission>(&self, principal: &impl Principal) -> bool {
        P::holders(&self.config).any(|holder| matching::matches(holder, principal))
    }
}
