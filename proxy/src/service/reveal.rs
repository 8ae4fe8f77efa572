//! Turns pseudonyms into values and back, for both the API and the console.

use std::time::Duration;

use dq_api::masks::Domain;
use dq_api::reveal::{PseudonymReply, PseudonymRequest, RevealReply, RevealRequest};
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode, SourceName};
use tokio::sync::SemaphorePermit;

use super::Service;
use super::caller_limits::ConcurrencyPermit;
use crate::audit::AppendError;
use crate::config::Limits;
use crate::engines::masks::Permitted;
use crate::policy::{Manager, Revealer};
use crate::query::Deadline;

/// Each reveal has a connection of its own, scans whole columns, and holds its values in memory.
pub(super) const MAX_RUNNING: usize = 4;
const MAX_RUNNING_PER_PERSON: usize = 2;
const WAIT_TIMEOUT: Duration = Duration::from_secs(3);
/// An attempt fails only when a change of the mappings was saved first.
const MAX_ATTEMPTS: usize = 10;
const MAX_NAME_BYTES: usize = 256;
/// A shorter value is likely to occur in a reason by chance.
const MIN_REDACTED_BYTES: usize = 4;

impl Service {
    pub async fn reveal(
        &self,
        revealer: &Manager<Revealer>,
        request: &RevealRequest,
    ) -> Result<RevealReply, Error> {
        let RevealRequest { source, reason, pseudonyms } = request;
        let admitted = async {
            request.check_size()?;
            let bytes = pseudonyms.iter().map(|it| it.to_string().len()).sum();
            let permits = self.admit_revealer(revealer, bytes).await?;
            let mut attempts = Attempts::of(revealer);
            loop {
                let permitted = attempts.next(self, source, reason).await?;
                match permitted.log_reveal(&self.audit, pseudonyms).await {
                    Err(AppendError::Stale) => {}
                    logged => return Ok((logged?, permits)),
                }
            }
        };
        let action = action("reveal pseudonyms", source);
        let (logged, _permits) =
            self.log_if_refused(revealer.caller(), &action, admitted.await).await?;
        let values = logged.run(Deadline::after(self.config.limits.export_timeout)).await?;
        let unknown = pseudonyms.iter().filter(|it| !values.contains_key(it)).cloned().collect();
        Ok(RevealReply { values, unknown })
    }

    pub async fn pseudonym(
        &self,
        revealer: &Manager<Revealer>,
        request: &PseudonymRequest,
    ) -> Result<PseudonymReply, Error> {
        let PseudonymRequest { source, reason, domain, value } = request;
        let admitted = async {
            let permits = self.admit_revealer(revealer, 0).await?;
            let (reason, mut attempts) = (redacted(reason, value), Attempts::of(revealer));
            loop {
                let permitted = attempts.next(self, source, &reason).await?;
                check_domain(&permitted, domain)?;
                match permitted.log_lookup(&self.audit, domain).await {
                    Err(AppendError::Stale) => {}
                    logged => return Ok((logged?, permits)),
                }
            }
        };
        let action = action("get a pseudonym", source);
        let (logged, _permits) =
            self.log_if_refused(revealer.caller(), &action, admitted.await).await?;
        let deadline = Deadline::after(self.config.limits.timeout);
        Ok(PseudonymReply { pseudonym: logged.run(&self.audit, value, deadline).await? })
    }

    /// Each call counts against the person's rate limit as a query of `bytes` does.
    async fn admit_revealer(
        &self,
        revealer: &Manager<Revealer>,
        bytes: usize,
    ) -> Result<(ConcurrencyPermit, SemaphorePermit<'_>), Error> {
        let limits = Limits { max_concurrent: MAX_RUNNING_PER_PERSON, ..self.config.limits };
        self.caller_limits.charge(revealer.caller(), &limits, bytes)?;
        let own = self.caller_limits.take(revealer.caller(), &limits).await?;
        match tokio::time::timeout(WAIT_TIMEOUT, self.running_reveals.acquire()).await {
            Ok(Ok(shared)) => Ok((own, shared)),
            _ => Err(ErrorCode::Busy
                .because(format!("this proxy is already running {MAX_RUNNING} reveals"))
                .with_hint("try again shortly")),
        }
    }
}

/// Decides again for each attempt to log, since what came first may have blocked the person.
struct Attempts<'a> {
    revealer: &'a Manager<Revealer>,
    made: usize,
}

impl<'a> Attempts<'a> {
    fn of(revealer: &'a Manager<Revealer>) -> Self {
        Self { revealer, made: 0 }
    }

    async fn next(
        &mut self,
        service: &Service,
        source: &SourceName,
        reason: &str,
    ) -> Result<Permitted, Error> {
        self.made += 1;
        let grant = match self.made {
            1 => self.revealer.grant(source, reason)?,
            ..=MAX_ATTEMPTS => {
                let policy = service.policies.current().await?;
                policy.manager::<Revealer>(self.revealer.caller())?.grant(source, reason)?
            }
            _ => return Err(AppendError::Stale.into()),
        };
        Permitted::new(&service.config, grant)
    }
}

fn action(verb: &str, source: &SourceName) -> String {
    format!("{verb} of {}", shorten(source.as_str(), MAX_NAME_BYTES))
}

fn check_domain(permitted: &Permitted, domain: &Domain) -> Result<(), Error> {
    let known = permitted.domains();
    if known.contains(domain) {
        return Ok(());
    }
    let known: Vec<_> = known.into_iter().map(Domain::as_str).collect();
    Err(ErrorCode::BadRequest
        .because("no column of the source is masked with that domain")
        .with_hint(format!("its domains are: {}", known.join(", "))))
}

/// Keeps the value out of the log when the person has repeated it in their reason.
fn redacted(reason: &str, value: &str) -> String {
    let (mut redacted, value) = (reason.to_owned(), value.trim().to_ascii_lowercase());
    if value.len() >= MIN_REDACTED_BYTES && reason.len() <= dq_api::limits::MAX_REASON_BYTES {
        for (at, _) in reason.to_ascii_lowercase().rmatch_indices(&value) {
            redacted.replace_range(at..at + value.len(), "***");
        }
    }
    redacted
}
