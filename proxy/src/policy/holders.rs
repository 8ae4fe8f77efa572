//! Who has a role.

use dq_api::mapping::{Mapping, Mark, MarkedMapping};
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode, RoleName, SourceName};
use jiff::Timestamp;

use super::{Policy, names};
use crate::config::Source;

impl Policy {
    /// The mappings in force that give the role. One is marked if a block refuses all its callers.
    pub fn holders(&self, source: &SourceName, role: &RoleName) -> Vec<MarkedMapping> {
        let (now, all) = (Timestamp::now(), || self.mappings.mappings.iter());
        let blocks: Vec<_> = all().filter(|it| it.is_block_at(now)).collect();
        let marked = |mapping: &Mapping| {
            let is_blocked = blocks.iter().any(|block| block.who.covers(&mapping.who));
            MarkedMapping {
                mapping: mapping.clone(),
                marks: Vec::from_iter(is_blocked.then_some(Mark::Blocked)),
            }
        };
        let gives_role = |it: &&Mapping| it.effect.role() == Some((source, role));
        all().filter(gives_role).filter(|it| self.is_in_force(it, now)).map(marked).collect()
    }

    pub fn source(&self, name: &SourceName) -> Result<&Source, Error> {
        self.config.sources.get(name).ok_or_else(|| {
            let known: Vec<_> = self.config.sources.keys().map(SourceName::as_str).collect();
            ErrorCode::BadRequest
                .because(format!(
                    "there is no source `{}`",
                    shorten(name.as_str(), names::MAX_NAME_SHOWN)
                ))
                .with_hint(names::suggest("source", name.as_str(), &known))
        })
    }
}
