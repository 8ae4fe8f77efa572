//! The steps that every command takes to change the mappings: read, decide, check, write and
//! report.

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
use crate::control::report::{Report, write_line};
use crate::output::{CommandError, notice};

/// An attempt fails only when another admin's change succeeded, so this many concurrent changes all
/// succeed.
const MAX_ATTEMPTS: usize = 50;
/// The most mappings printed after a change. If there are more, only those of the affected callers
/// are printed.
const MAX_MAPPINGS_SHOWN: usize = 30;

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

/// The limits on what a change may undo.
#[derive(Default)]
pub struct Safeguards {
    /// Whether the change may lift, narrow or shorten a block.
    pub unblock: bool,
    /// If set, the change is refused when it would undo an edit made after this revision.
    pub base_revision: Option<Revision>,
}

#[derive(Serialize)]
struct ChangeReport<'a> {
    decided_on: Revision,
    #[serde(flatten)]
    difference: &'a Difference,
    saved: bool,
    /// The mappings as they were read after the change.
    #[serde(flatten)]
    found: Option<&'a MarkedMappings>,
}

impl Options {
    /// Replaces the mappings with the result of `decide`, and returns that result.
    ///
    /// If another admin changed them first, it calls `decide` again, and goes on only if that leads
    /// to exactly the same change.
    pub async fn change(
        &self,
        safeguards: Safeguards,
        decide: impl Fn(&[Mapping]) -> Result<Vec<Mapping>, Error>,
    ) -> Result<Vec<Mapping>, CommandError> {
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
            if attempts > MAX_ATTEMPTS || (difference != *intended && !difference.is_empty()) {
                return Err(revision.conflict(*first_revision).into());
            }
            let unsaved = ChangeReport {
                decided_on: revision,
                difference: &difference,
                saved: false,
                found: None,
            };
            if let Err(refusal) = self.check(&client, &safeguards, &proposed, &difference).await {
                // A closed pipe must not turn the refusal into a success.
                let _ = self.print(&unsaved);
                return Err(refusal.into());
            }
            let found = match self.send(&client, &proposed).await {
                Err(error) if error.code == ErrorCode::Conflict => continue,
                sent => sent?,
            };
            let saved = found.is_some() && !difference.is_empty();
            self.print(&ChangeReport { saved, found: found.as_ref(), ..unsaved })?;
            difference
                .added
                .iter()
                .filter_map(|it| it.who.likely_mistake())
                .for_each(|warning| notice(&warning));
            return Ok(proposed.mappings);
        }
    }

    async fn check(
        &self,
        client: &Client,
        safeguards: &Safeguards,
        proposed: &Mappings,
        difference: &Difference,
    ) -> Result<(), Error> {
        unknown_fields::check_change(difference)?;
        if let Some(base) = safeguards
            .base_revision
            .filter(|base| *base != proposed.revision && self.if_revision.is_none())
            && !difference.is_empty()
        {
            stale::refuse_to_undo(client, base, proposed.revision, difference).await?;
        }
        let lifted = difference.lifted_blocks(&proposed.mappings, Timestamp::now());
        if lifted.is_empty() || safeguards.unblock {
            return Ok(());
        }
        Err(ErrorCode::BadRequest
            .because(show::with_list(
                "nothing was changed, since this would lift, narrow or shorten a block",
                lifted,
            ))
            .with_hint("if you mean to, add --unblock"))
    }

    /// Sends the change. Returns the mappings as they are afterwards, or `None` for a dry run.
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

    fn print(&self, outcome: &ChangeReport<'_>) -> Result<(), CommandError> {
        self.report.print(outcome, |out| {
            let ChangeReport { decided_on, difference, .. } = outcome;
            if difference.is_empty() {
                write_line(
                    out,
                    format!("Against revision {decided_on}, there is nothing to change."),
                )?;
            } else {
                write_line(out, format!("Against revision {decided_on}:"))?;
                show::difference(out, difference)?;
                write_line(out, if outcome.saved { "Saved." } else { "Not saved." })?;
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
    write_line(out, show::heading(found))?;
    if found.mappings.len() <= MAX_MAPPINGS_SHOWN {
        return show::mappings(out, &found.mappings);
    }
    let changed: Vec<_> =
        difference.added.iter().chain(&difference.removed).take(MAX_MAPPINGS_SHOWN).collect();
    let concerned = |it: &&MarkedMapping| {
        changed.iter().any(|changed| changed.who.has_identity_of(&it.mapping.who))
    };
    show::mappings(out, found.mappings.iter().filter(concerned).take(MAX_MAPPINGS_SHOWN))?;
    write_line(out, "`dqctl mappings list` shows the others.")
}
