//! Sends an edit to the proxy, and prints the proxy's review of it.

use std::io::{self, Write};

use clap::Args;
use dq_api::mapping::{
    Difference, Edit, EditReply, EditRequest, MarkedMapping, MarkedMappings, Review,
};
use dq_api::{Error, ErrorCode, Revision};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{read, show};
use crate::client::{Client, Method};
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{Report, write_line};
use crate::output::{CommandError, notice};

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

#[derive(Serialize)]
struct ChangeReport<'a> {
    #[serde(flatten)]
    review: &'a Review,
    saved: bool,
    /// Whether an earlier command had already saved this edit.
    repeated: bool,
    /// The mappings as they were read after the change.
    #[serde(flatten)]
    found: Option<MarkedMappings>,
}

impl Options {
    pub fn request(&self, edit: Edit, unblock: bool) -> EditRequest {
        EditRequest { edit, revision: self.if_revision.map(Revision), unblock }
    }

    /// Makes the edit and reports it. `unblock` allows it to lift, narrow or shorten a block.
    pub async fn run(&self, edit: Edit, unblock: bool) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let reply = self.send(&client, &self.request(edit, unblock)).await?;
        self.report(&client, &reply).await
    }

    /// Sends the edit, or for a dry run has it reviewed. If it is refused for lifting a block, its
    /// difference is printed.
    pub async fn send(&self, client: &Client, request: &EditRequest) -> Result<EditReply, Error> {
        let unsaved = |review| EditReply { review, saved_as: None, repeated: false };
        let sent = if self.dry_run {
            review(client, request).await.map(unsaved)
        } else {
            post(client, "/v1/mappings/edit", request).await
        };
        if sent.as_ref().is_err_and(|error| error.code == ErrorCode::BadRequest)
            && let Ok(review) =
                review(client, &EditRequest { unblock: true, ..request.clone() }).await
        {
            self.print_refused(&review);
        }
        sent
    }

    pub async fn report(&self, client: &Client, reply: &EditReply) -> Result<(), CommandError> {
        let EditReply { review, saved_as, repeated } = reply;
        // The change is made, so a failure to read the mappings must not be reported as its failure.
        let found = if self.dry_run {
            None
        } else {
            let unread = |error: &Error| notice(&format!("cannot list the mappings now: {error}"));
            read::marked(client).await.inspect_err(unread).ok()
        };
        let saved = saved_as.is_some() && !repeated;
        self.print(&ChangeReport { review, saved, repeated: *repeated, found })?;
        let warnings = review.warnings.iter().map(|warning| &warning.message);
        review.defaults.iter().chain(warnings).for_each(|sentence| notice(sentence));
        Ok(())
    }

    pub fn print_refused(&self, review: &Review) {
        // A closed pipe must not turn the refusal into a success.
        let _ = self.print(&ChangeReport { review, saved: false, repeated: false, found: None });
    }

    fn print(&self, outcome: &ChangeReport<'_>) -> Result<(), CommandError> {
        let Review { decided_on, difference, .. } = outcome.review;
        self.report.print(outcome, |out| {
            if difference.is_empty() {
                write_line(
                    out,
                    format!("Against revision {decided_on}, there is nothing to change."),
                )?;
            } else {
                write_line(out, format!("Against revision {decided_on}:"))?;
                show::difference(out, difference)?;
                let verdict = match (outcome.saved, outcome.repeated) {
                    (true, _) => "Saved.",
                    (_, true) => "You had already saved this, so it was not saved again.",
                    _ => "Not saved.",
                };
                write_line(out, verdict)?;
            }
            outcome.found.as_ref().map_or(Ok(()), |found| show_state(out, found, difference))
        })
    }
}

pub async fn review(client: &Client, request: &EditRequest) -> Result<Review, Error> {
    post(client, "/v1/mappings/edit/review", request).await
}

async fn post<T: DeserializeOwned>(
    client: &Client,
    route: &str,
    request: &EditRequest,
) -> Result<T, Error> {
    let reply = client.json(client.request(Method::POST, route).json(request)).await;
    reply.map_err(too_old("for this dqctl to change mappings, so nothing was changed"))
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
