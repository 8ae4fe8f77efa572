//! `dqctl mappings apply`.

use std::path::PathBuf;

use clap::Args;
use dq_api::mapping::{Edit, EditReply, EditRequest, Review};
use dq_api::{Error, ErrorCode, Revision};

use super::change::{self, Options};
use super::{file, stale, unknown_fields};
use crate::client::Client;
use crate::control::manage_client;
use crate::output::CommandError;

/// An attempt fails only when another admin's change succeeded.
const MAX_ATTEMPTS: usize = 50;

#[derive(Args)]
#[command(after_help = "\
Mappings that the file lacks are removed. If it names a `revision`, as an export does, and would
undo an edit made since, nothing is changed. --if-revision takes the place of the file's revision.")]
pub struct Apply {
    /// A file as `export` prints it, or - for standard input
    file: PathBuf,
    /// Allow the file to lift, narrow or shorten a block
    #[arg(long)]
    unblock: bool,
    #[command(flatten)]
    options: Options,
}

impl Apply {
    pub async fn run(self) -> Result<(), CommandError> {
        let (base, mappings) = file::read(&self.file)?;
        let client = manage_client().await?;
        let request = self.options.request(Edit::ReplaceAll(mappings), self.unblock);
        let reply = match request.revision {
            Some(_) => self.send_on_named_revision(&client, request).await?,
            None => self.send_on_newest_revision(&client, request, base).await?,
        };
        self.options.report(&client, &reply).await
    }

    async fn send_on_named_revision(
        &self,
        client: &Client,
        request: EditRequest,
    ) -> Result<EditReply, Error> {
        match self.checked_review(client, &request, None).await {
            // The proxy tells a repeated edit from a conflict when the edit is sent.
            Err(error) if error.code != ErrorCode::Conflict => Err(error),
            _ => self.options.send(client, &request).await,
        }
    }

    /// If another admin saves first, this goes on only if it still makes exactly the same change.
    async fn send_on_newest_revision(
        &self,
        client: &Client,
        request: EditRequest,
        base: Option<Revision>,
    ) -> Result<EditReply, Error> {
        let first = self.checked_review(client, &request, base).await?;
        let mut revision = first.decided_on;
        for _ in 0..MAX_ATTEMPTS {
            let pinned = EditRequest { revision: Some(revision), ..request.clone() };
            match self.options.send(client, &pinned).await {
                Err(error) if error.code == ErrorCode::Conflict => {}
                sent => return sent,
            }
            let again = self.checked_review(client, &request, base).await?;
            revision = again.decided_on;
            if again.difference != first.difference && !again.difference.is_empty() {
                break;
            }
        }
        Err(revision.conflict(first.decided_on))
    }

    /// The proxy's review, unless the file would drop a field or undo an edit made after `base`.
    async fn checked_review(
        &self,
        client: &Client,
        request: &EditRequest,
        base: Option<Revision>,
    ) -> Result<Review, Error> {
        let review =
            change::review(client, &EditRequest { unblock: true, ..request.clone() }).await?;
        let Review { decided_on, difference, .. } = &review;
        let checked = async {
            unknown_fields::check_change(difference)?;
            match base.filter(|base| base != decided_on && !difference.is_empty()) {
                Some(base) => stale::refuse_to_undo(client, base, *decided_on, difference).await,
                None => Ok(()),
            }
        };
        checked.await.inspect_err(|_| self.options.print_refused(&review))?;
        Ok(review)
    }
}
