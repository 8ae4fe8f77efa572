//! The one way in which a command changes the mappings: read, decide, check, write, and report.

use std::io::{self, Write};

use clap::Args;
use dq_api::mapping::{
    Difference, Mapping, Mappings, MappingsReply, MarkedMapping, MarkedMappings,
};
use dq_api::{Error, ErrorCode, Revision};
use jiff::Timestamp;
use serde::Serialize;

use super::{read, show, stale, unknown_fields};
use crate::client::{Client, Method};
use crate::control::manage_client;
use crate::control::report::{Report, say};
use dq_common::output::{Failure, notice};

/// Each lost race is another admin's change made, so this many at once all succeed.
const MOST_ATTEMPTS: usize = 50;
/// Of a longer list, only the mappings of those whom a change concerns are printed after it.
const MOST_SHOWN: usize = 30;

#[derive(Args)]
pub struct Options {
    /// Change nothing unless the mappings are at this revision
    #[arg(long, value_name = "N")]
    if_revision: Option<u32>,
    /// Check the change and show it, without making it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    report: Report,
}

/// What a change may undo.
#[derive(Default)]
pub struct Leave {
    pub unblock: bool,
    /// Nothing that was changed since this revision.
    pub up_to: Option<Revision>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    decided_on: Revision,
    #[serde(flatten)]
    difference: &'a Difference,
    saved: bool,
    /// The state found afterwards.
    #[serde(flatten)]
    found: Option<&'a MarkedMappings>,
}

impl Options {
    /// Replaces the mappings by what `decide` makes of them, and gives what it proposed.
    ///
    /// If another admin was quicker it decides again, but only ever to make the very same change.
    pub async fn change(
        &self,
        leave: Leave,
        decide: impl Fn(&[Mapping]) -> Result<Vec<Mapping>, Error>,
    ) -> Result<Vec<Mapping>, Failure> {
        let client = manage_client().await?;
        let (mut first, mut attempts) = (None, 0);
        loop {
            let Mappings { revision, mappings: before } = read::current(&client).await?.state;
            if let Some(named) = self.if_revision.map(Revision).filter(|named| *named != revision) {
                return Err(revision.conflict(named).into());
            }
            let proposed = Mappings { revision, mappings: decide(&before)? };
            let difference = Difference::between(&before, &proposed.mappings);
            let (first_revision, intended) =
                first.get_or_insert_with(|| (revision, difference.clone()));
            attempts += 1;
            if attempts > MOST_ATTEMPTS || (difference != *intended && !difference.is_empty()) {
                return Err(revision.conflict(*first_revision).into());
            }
            let unsaved = Outcome {
                decided_on: revision,
                difference: &difference,
                saved: false,
                found: None,
            };
            if let Err(objection) = self.check(&client, &leave, &proposed, &difference).await {
                // A closed pipe must not turn the refusal into a success.
                let _ = self.print(&unsaved);
                return Err(objection.into());
            }
            let found = match self.send(&client, &proposed).await {
                Err(error) if error.code == ErrorCode::Conflict => continue,
                sent => sent?,
            };
            let saved = found.is_some() && !difference.is_empty();
            self.print(&Outcome { saved, found: found.as_ref(), ..unsaved })?;
            difference
                .added
                .iter()
                .filter_map(|it| it.who.likely_mistake())
                .for_each(|likely_mistake| notice(&likely_mistake));
            return Ok(proposed.mappings);
        }
    }

    async fn check(
        &self,
        client: &Client,
        leave: &Leave,
        proposed: &Mappings,
        difference: &Difference,
    ) -> Result<(), Error> {
        unknown_fields::check_change(difference)?;
        if let Some(base) =
            leave.up_to.filter(|base| *base != proposed.revision && self.if_revision.is_none())
            && !difference.is_empty()
        {
            stale::refuse_to_undo(client, base, proposed.revision, difference).await?;
        }
        let lifted = difference.lifted_blocks(&proposed.mappings, Timestamp::now());
        if lifted.is_empty() || leave.unblock {
            return Ok(());
        }
        Err(ErrorCode::BadRequest
            .because(show::with_list(
                "nothing was changed, since this would lift, narrow or shorten a block",
                lifted,
            ))
            .with_hint("if you mean to, add --unblock"))
    }

    /// The state found afterwards, or `None` for a dry run.
    async fn send(
        &self,
        client: &Client,
        proposed: &Mappings,
    ) -> Result<Option<MarkedMappings>, Error> {
        if self.dry_run {
            client.send(client.request(Method::POST, "/v1/mappings/review").json(proposed)).await?;
            return Ok(None);
        }
        let MappingsReply { state: Mappings { revision, mappings }, .. } =
            client.json(client.request(Method::PUT, "/v1/mappings").json(proposed)).await?;
        // The change is made, so a failure to get the marks must not be reported as its failure.
        Ok(Some(read::marked(client).await.unwrap_or_else(|_| MarkedMappings {
            revision,
            mappings: mappings.into_iter().map(show::unmarked).collect(),
        })))
    }

    fn print(&self, outcome: &Outcome<'_>) -> Result<(), Failure> {
        self.report.print(outcome, |out| {
            let Outcome { decided_on, difference, .. } = outcome;
            if difference.is_empty() {
                say(out, format!("Against revision {decided_on}, there is nothing to change."))?;
            } else {
                say(out, format!("Against revision {decided_on}:"))?;
                show::difference(out, difference)?;
                say(out, if outcome.saved { "Saved." } else { "Not saved." })?;
            }
            outcome.found.map_or(Ok(()), |found| show_state(out, found, difference))
        })
    }
}

fn show_state(
    out: &mut impl Write,
    found: &MarkedMappings,
    difference: &Difference,
) -> io::Result<()> {
    say(out, show::heading(found))?;
    if found.mappings.len() <= MOST_SHOWN {
        return show::mappings(out, &found.mappings);
    }
    let changed: Vec<_> =
        difference.added.iter().chain(&difference.removed).take(MOST_SHOWN).collect();
    let concerned = |it: &&MarkedMapping| {
        changed.iter().any(|changed| changed.who.has_identity_of(&it.mapping.who))
    };
    show::mappings(out, found.mappings.iter().filter(concerned).take(MOST_SHOWN))?;
    say(out, "`dqctl mappings list` shows the others.")
}
