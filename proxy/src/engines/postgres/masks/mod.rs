//! Masks on PostgreSQL. `apply.sql` makes the views, and `paths.sql` looks for other ways to the values.

mod inspection;
mod path;
mod reveal;
mod script;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use dq_api::Error;
use dq_api::masks::{Domain, Pseudonym};

pub use self::inspection::{MaskState, OPAQUE, is_search_path_step, opaque_warning};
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

/// The schema of the views that the source's revealing login reads.
fn reveal_schema(source: &MaskedSource) -> String {
    format!("dq_reveal_{}", source.name)
}
