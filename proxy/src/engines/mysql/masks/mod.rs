//! Masks on MySQL and MariaDB.
//!
//! The account loses every right on a masked table, and gets a view of it in a database of dq's.
//! These servers have no search path, so dq puts that database's name before the table's in a query.
//! The account cannot see the real table or other views' definitions, so the script leaves it a
//! procedure that describes them.

mod catalog;
mod copies;
mod facts;
mod inspection;
mod names;
mod redirect;
mod resolve;
mod reveal;
mod script;
mod session;
mod view_text;
mod ways;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use dq_api::Error;
use dq_api::masks::{Domain, Pseudonym};

pub use self::catalog::MaskedTable;
pub use self::names::PREFIX;
pub use self::session::{Login, MaskState};
pub use self::ways::opaque_objects;
use crate::engines::masks::{Direction, MaskSupport, MaskedSource};
use crate::query::Deadline;

pub struct Masks;

#[async_trait]
impl MaskSupport for Masks {
    async fn script(&self, source: &MaskedSource, direction: Direction) -> anyhow::Result<String> {
        script::write(source, direction).await
    }

    async fn reveal(
        &self,
        source: &MaskedSource,
        wanted: &BTreeSet<Pseudonym>,
        deadline: Deadline,
    ) -> Result<BTreeMap<Pseudonym, String>, Error> {
        reveal::values(source, wanted, deadline).await
    }

    async fn pseudonym(
        &self,
        source: &MaskedSource,
        domain: &Domain,
        value: &str,
        deadline: Deadline,
    ) -> Result<Pseudonym, Error> {
        reveal::pseudonym(source, domain, value, deadline).await
    }
}
