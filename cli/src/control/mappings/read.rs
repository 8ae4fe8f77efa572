//! `dqctl mappings list`, `export` and `history`.

use std::io::Write;
use std::num::NonZeroUsize;

use clap::Args;
use dq_api::limits::MAX_HISTORY_PAGE;
use dq_api::mapping::{Change, History, MappingsReply, MarkedMappings};
use dq_api::{Error, Revision};

use super::{file, show, unknown_fields};
use crate::client::{Client, Method};
use crate::control::manage_client;
use crate::control::report::{Report, out, time, write_line};
use crate::output::{CommandError, notice};

pub async fn current(client: &Client) -> Result<MappingsReply, Error> {
    client.json(client.request(Method::GET, "/v1/mappings")).await
}

pub async fn marked(client: &Client) -> Result<MarkedMappings, Error> {
    client.json(client.request(Method::GET, "/v1/mappings/status")).await
}

/// Up to `limit` of the changes before the revision `before`, newest first.
pub async fn history(client: &Client, before: Revision, limit: usize) -> Result<History, Error> {
    let mut history = History { changes: Vec::new(), next: Some(before) };
    while let Some(before) = history.next
        && let missing @ 1.. = limit.saturating_sub(history.changes.len())
    {
        let request =
            client.request(Method::GET, "/v1/mappings/revisions").query(&[("before", before)]);
        let page: History =
            client.json(request.query(&[("limit", missing.min(MAX_HISTORY_PAGE))])).await?;
        history.changes.extend(page.changes);
        history.next = page.next;
    }
    Ok(history)
}

async fn earlier(client: &Client, revision: Revision) -> Result<MappingsReply, Error> {
    client.json(client.request(Method::GET, &format!("/v1/mappings/revisions/{revision}"))).await
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    report: Report,
}

impl List {
    pub async fn run(self) -> Result<(), CommandError> {
        let state = marked(&manage_client().await?).await?;
        self.report.print(&state, |out| {
            write_line(out, show::heading(&state))?;
            show::mappings(out, &state.mappings)
        })
    }
}

#[derive(Args)]
pub struct Export {
    /// The mappings as they were at this revision. Applying them goes back to it
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
}

impl Export {
    pub async fn run(self) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let now = current(&client).await?.state;
        let decided_on = now.revision;
        let wanted = match self.revision {
            Some(revision) => earlier(&client, Revision(revision)).await?.state,
            None => now,
        };
        unknown_fields::check_export(&wanted.mappings)?;
        let mut out = out();
        file::write(&mut out, wanted, decided_on)?;
        Ok(out.flush()?)
    }
}

#[derive(Args)]
pub struct ShowHistory {
    /// How many changes to show
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    #[command(flatten)]
    report: Report,
}

impl ShowHistory {
    pub async fn run(self) -> Result<(), CommandError> {
        let history =
            history(&manage_client().await?, Revision(u32::MAX), self.limit.get()).await?;
        self.report.print(&history.changes, |out| {
            history.changes.iter().try_for_each(
                |Change { revision, time: when, actor, difference }| {
                    write_line(
                        out,
                        format!(
                            "Revision {revision}, {}, by {} at {}",
                            time(*when),
                            actor.name(),
                            actor.issuer
                        ),
                    )?;
                    show::diff_lines(difference)
                        .try_for_each(|line| write_line(out, format!("  {line}")))
                },
            )
        })?;
        if history.changes.is_empty() {
            notice("the mappings were never changed");
        } else if history.next.is_some() {
            notice("there are earlier changes: raise --limit");
        }
        Ok(())
    }
}
