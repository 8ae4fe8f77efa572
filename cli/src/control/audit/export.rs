//! `dqctl audit export`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use dq_api::audit::{FeedLine, QueryPage, Record, Search};
use dq_api::{Error, ErrorCode};
use dq_common::output::{QueryFormat, write_json_line};

use super::filter::Filter;
use super::local_state::LocalState;
use super::position::PositionFile;
use super::{NEW_OPTIONS, notices, records};
use crate::client::{Client, Method};
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{self, count};
use crate::output::{CommandError, notice};

#[derive(Args)]
pub struct Export {
    /// What to print, oldest first
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Only what came after this record. A feed begins at 0, and each export names its successor's
    ///
    /// csv and ocsf then stop before the first query that still runs, so that each query is exported
    /// once, with its outcome.
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    /// Take --after from this file, and keep the next one there
    #[arg(long, value_name = "FILE", conflicts_with = "after")]
    position_file: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// Every event with its hash and signature, which `verify` can check
    #[default]
    Jsonl,
    /// Queries with all their fields, for a spreadsheet
    Csv,
    /// Queries as OCSF Datastore Activity, one on each line
    Ocsf,
}

struct Progress {
    out: report::Out,
    written: u64,
    /// The record after which the next export continues. An export by time has none until it is
    /// complete.
    after: Option<u64>,
}

impl Export {
    pub async fn run(self) -> Result<(), CommandError> {
        let search = Search::from(self.filter);
        let position = self.position_file.map(PositionFile::open).transpose()?;
        let after = position.as_ref().map(|file| file.after).or(self.after);
        let mut progress = Progress { out: report::out(), written: 0, after };
        let client = manage_client().await?;
        let (exported, (one, many)) = match self.format {
            Format::Jsonl => (progress.events(&client, &search).await?, ("event", "events")),
            Format::Csv => {
                (progress.queries(&client, &search, QueryFormat::Csv).await?, ("query", "queries"))
            }
            Format::Ocsf => {
                (progress.queries(&client, &search, QueryFormat::Ocsf).await?, ("query", "queries"))
            }
        };
        progress.out.flush()?;
        match (progress.after.filter(|_| exported.is_ok() || progress.written > 0), position) {
            (Some(after), Some(file)) => file.save(after)?,
            (Some(after), None) => {
                notice(&format!(
                    "exported {}; go on with --after {after}",
                    count(progress.written, one, many)
                ));
            }
            (None, _) => {}
        }
        exported?;
        // The stream has no place for this count, and a feed would repeat it at every run.
        if after.is_none() && search.unjudged().is_some() {
            let request = client.request(Method::GET, "/v1/audit/queries").query(&search);
            let page: QueryPage = client.json(request.query(&[("limit", 1)])).await?;
            notices::omissions(&page.omissions);
        }
        Ok(())
    }
}

/// The outer error means that writing failed. It is unknown how much output arrived, so no position
/// may be saved. The inner error comes from the service, and what was written before it is valid.
type ExportResult = Result<Result<(), Error>, CommandError>;

impl Progress {
    async fn events(&mut self, client: &Client, search: &Search) -> ExportResult {
        if *search != Search::default() {
            return Err(ErrorCode::BadRequest
                .because("the events form a chain, which a filter would break")
                .with_hint("use --format csv or ocsf, or `dqctl audit list --all --format jsonl`")
                .into());
        }
        let mut lines = records::from_service(client, self.after.unwrap_or_default()).await?;
        let mut signed_head = None;
        loop {
            let record: Record = match lines.next_json().await {
                Ok(Some(record)) => record,
                Ok(None) if signed_head.is_some() || self.written == 0 => break,
                Ok(None) => return Ok(Err(lines.incomplete_error())),
                Err(error) => return Ok(Err(error)),
            };
            if let Some(last) = self.after.filter(|last| *last > 0 && last + 1 != record.seq) {
                notice(&format!("record {} is missing: run `dqctl audit verify`", last + 1));
            }
            write_json_line(&mut self.out, &record)?;
            (self.written, self.after) = (self.written + 1, Some(record.seq));
            signed_head = record.signature.is_some().then(|| record.head());
        }
        // Saving the head only lets `verify` accept this export without --older, so a failure is
        // ignored. An export then works without a home folder.
        let _ = signed_head.map(|head| LocalState::of(Some(client.address()))?.save_export(head));
        Ok(Ok(()))
    }

    async fn queries(
        &mut self,
        client: &Client,
        search: &Search,
        format: QueryFormat,
    ) -> ExportResult {
        let request = client.request(Method::GET, "/v1/audit/export").query(search);
        let mut lines = client
            .lines(request.query(&[("after", self.after)]))
            .await
            .map_err(too_old(NEW_OPTIONS))?;
        format.write_start(&mut self.out)?;
        loop {
            match lines.next_json().await {
                Ok(Some(FeedLine::Query(logged))) => {
                    notices::if_damaged(&logged);
                    format.write(&mut self.out, &logged)?;
                    (self.written, self.after) =
                        (self.written + 1, self.after.and(Some(logged.seq)));
                }
                Ok(Some(FeedLine::Next(after))) => {
                    self.after = Some(after);
                    return Ok(Ok(()));
                }
                Ok(Some(FeedLine::Error(error))) | Err(error) => return Ok(Err(error)),
                Ok(None) => return Ok(Err(lines.incomplete_error())),
            }
        }
    }
}
