//! Who may turn the pseudonyms of which source into values, and back.

use dq_api::audit::Disclosure;
use dq_api::{Error, ErrorCode, Revision, SourceName};

use super::requests::check_reason;
use super::{Manager, Revealer, matching};

/// Proves that a person may reveal one source's pseudonyms, and has said why.
pub struct RevealGrant {
    disclosure: Disclosure,
    revision: Revision,
}

impl RevealGrant {
    pub fn disclosure(&self) -> &Disclosure {
        &self.disclosure
    }

    /// The revision of the mappings under which the person was found not to be blocked.
    pub fn revision(&self) -> Revision {
        self.revision
    }
}

impl Manager<Revealer> {
    pub fn sources(&self) -> impl Iterator<Item = &SourceName> {
        self.policy().config.sources.iter().filter_map(|(name, source)| {
            let mut who = source.reveal.as_ref()?.who.iter();
            who.any(|entry| matching::matches(entry, self.caller())).then_some(name)
        })
    }

    /// The refusal is the same for every source, so that it does not show which sources exist.
    pub fn grant(&self, source: &SourceName, reason: &str) -> Result<RevealGrant, Error> {
        if !self.sources().any(|it| it == source) {
            let allowed: Vec<_> = self.sources().map(SourceName::as_str).collect();
            return Err(ErrorCode::Forbidden
                .because("this login may not reveal the pseudonyms of that source")
                .with_hint(format!("it may reveal those of {}", allowed.join(", "))));
        }
        check_reason(reason)?;
        let (actor, source) = (self.caller().actor().clone(), source.clone());
        let disclosure = Disclosure { actor, source, reason: reason.into() };
        Ok(RevealGrant { disclosure, revision: self.policy().revision() })
    }
}
