//! The only way to turn a pseudonym into its value, or a value into its pseudonym.
//!
//! 1. A [`RevealGrant`], which only the policy can make, becomes a [`Permitted`].
//! 2. Logging consumes that, and returns a [`LoggedReveal`] or a [`LoggedLookup`] once the record
//!    is durable.
//! 3. Running consumes that in turn. So it runs at most once, and on what was logged.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::audit::Fact;
use dq_api::masks::{Domain, Pseudonym};
use dq_api::{Error, ErrorCode};

use super::{MaskSupport, MaskedSource};
use crate::audit::{AppendError, Audit};
use crate::config::Config;
use crate::engines::shared::error::unavailable;
use crate::policy::RevealGrant;
use crate::query::Deadline;

pub struct Permitted {
    grant: RevealGrant,
    source: MaskedSource,
    support: &'static dyn MaskSupport,
}

pub struct LoggedReveal(Permitted, BTreeSet<Pseudonym>);

pub struct LoggedLookup(Permitted, Domain);

impl Permitted {
    pub fn new(config: &Config, grant: RevealGrant) -> Result<Self, Error> {
        let opened = MaskedSource::of(config, &grant.disclosure().source);
        let opened = opened.and_then(|source| Ok((source.support()?, source)));
        let (support, source) = opened.map_err(|cause| {
            tracing::warn!(%cause, "cannot open a source to reveal its pseudonyms");
            unavailable("dq cannot open the source")
        })?;
        Ok(Self { grant, source, support })
    }

    pub fn domains(&self) -> BTreeSet<&Domain> {
        self.source.domains()
    }

    /// A word of another domain is neither logged nor looked up. It only looks like a pseudonym,
    /// and could be a value or a key.
    pub async fn log_reveal(
        self,
        audit: &Audit,
        asked: &BTreeSet<Pseudonym>,
    ) -> Result<LoggedReveal, AppendError> {
        let domains = self.domains();
        let wanted: BTreeSet<_> =
            asked.iter().filter(|it| domains.contains(it.domain())).cloned().collect();
        let pseudonyms = wanted.iter().map(ToString::to_string).collect();
        let event = |disclosure| Fact::RevealRequested { disclosure, pseudonyms };
        audit.record_disclosure(&self.grant, event).await?;
        Ok(LoggedReveal(self, wanted))
    }

    pub async fn log_lookup(
        self,
        audit: &Audit,
        domain: &Domain,
    ) -> Result<LoggedLookup, AppendError> {
        let event =
            |disclosure| Fact::PseudonymRequested { disclosure, domain: domain.to_string() };
        audit.record_disclosure(&self.grant, event).await?;
        Ok(LoggedLookup(self, domain.clone()))
    }
}

impl LoggedReveal {
    /// Dropping this future stops the search in the database.
    pub async fn run(self, deadline: Deadline) -> Result<BTreeMap<Pseudonym, String>, Error> {
        let Self(Permitted { source, support, .. }, wanted) = self;
        if wanted.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut values =
            support.reveal(&source, &wanted, deadline).await.map_err(without_values)?;
        values.retain(|pseudonym, _| wanted.contains(pseudonym));
        Ok(values)
    }
}

impl LoggedLookup {
    /// The pseudonym is returned only once it is in the log too.
    pub async fn run(
        self,
        audit: &Audit,
        value: &str,
        deadline: Deadline,
    ) -> Result<Pseudonym, Error> {
        let Self(Permitted { grant, source, support }, domain) = self;
        let found = support.pseudonym(&source, &domain, value, deadline).await;
        let found = found.map_err(without_values)?;
        let disclosure = Box::new(grant.disclosure().clone());
        audit.record(Fact::PseudonymReturned { disclosure, pseudonym: found.to_string() }).await?;
        Ok(found)
    }
}

/// Drops the database's own words, which can quote the value, or one that was not asked for.
fn without_values(error: Error) -> Error {
    match (error.code, &error.sqlstate) {
        (ErrorCode::Timeout, _) => {
            error.with_hint("dq's operator can raise `export_timeout` under [limits]")
        }
        (ErrorCode::Forbidden, _) => error,
        (ErrorCode::TooLarge | ErrorCode::Busy | ErrorCode::Unavailable, None) => error,
        (code, sqlstate) => Error {
            sqlstate: sqlstate.clone(),
            ..code
                .because("the database failed, with a message that is withheld since it can quote a value")
                .with_hint("dq's operator can run `dq-proxy check`, and read the database's own log")
        },
    }
}
