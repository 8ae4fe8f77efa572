//! `dqctl audit verify`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use dq_api::audit::{Anchor, Head, PublicKey, Verdict, Verified, Verifier};
use dq_api::{Error, ErrorCode};

use super::local_state::LocalState;
use super::records;
use crate::client::{Client, Method};
use crate::control::report::{Report, write_line};
use crate::control::{files, manage_client, mappings};
use crate::output::{CommandError, notice};

/// The proxy aborts a read of the log if pruning overtakes it, so the read is retried.
const MAX_ATTEMPTS: usize = 4;

const HINT_TELL_OPERATOR: &str = "keep this error, and tell the operator";
const HINT_MAYBE_RESTORED: &str =
    "keep this error, and tell the operator; if the store was restored on purpose, add --reset";
const HINT_COMPARE_WITH_SERVICE: &str = "keep the file, and see whether the service's log verifies";
const HINT_MAYBE_PARTIAL_EXPORT: &str = "an old export needs --older, one made with --after needs --head, and one signed by another key needs --key";

#[derive(Args)]
#[command(after_help = "\
The public key and the last head are remembered for each proxy, so that a log which was later cut
short or replaced does not pass. A broken log exits 1 and names its first bad record.")]
pub struct Verify {
    /// What `export --format jsonl` printed, or - for standard input. Without it, the service's log
    file: Option<PathBuf>,
    /// The public key that must have signed the log, in place of the one remembered
    #[arg(long, value_name = "HEX")]
    key: Option<PublicKey>,
    /// A head that the log must pass through, in place of the one remembered. A file may begin right after it
    #[arg(long, value_name = "SEQ:HASH")]
    head: Option<Head>,
    /// The file is an old export, and may end before the head that is remembered
    #[arg(long, requires = "file")]
    older: bool,
    /// The store was restored on purpose: forget the last head, and remember what is found now
    #[arg(long)]
    reset: bool,
    #[command(flatten)]
    report: Report,
}

impl Verify {
    pub async fn run(self) -> Result<(), CommandError> {
        let local_state = LocalState::of(files::proxy_address().ok().as_ref())?;
        let known = local_state
            .anchor()
            .or_else(|damaged| if self.reset { Ok(Anchor::default()) } else { Err(damaged) })?;
        let is_other_log = self.key.is_some_and(|key| Some(key) != known.public_key);
        let anchor = Anchor {
            public_key: self.key.or(known.public_key),
            head: self.head.or(known.head.filter(|_| !self.reset && !is_other_log)),
        };
        let (verdict, hint) = match &self.file {
            Some(path) => self.verify_file(path, anchor, &local_state)?,
            None if anchor.head.is_some() => (verify_service(anchor).await?, HINT_MAYBE_RESTORED),
            None => (verify_service(anchor).await?, HINT_TELL_OPERATOR),
        };
        let printed = self.report.print(&verdict, |out| match &verdict {
            Verdict::Whole(verified) => describe(out, verified, anchor),
            Verdict::Broken(_) => Ok(()),
        });
        let verified = match verdict {
            Verdict::Whole(verified) => verified,
            Verdict::Broken(broken) => {
                let error = ErrorCode::Conflict.because(format!("the log is broken at {broken}"));
                return Err(error.with_hint(hint).into());
            }
        };
        // The saved anchor is replaced only by a log that was checked against it.
        let extends_known_head =
            anchor.head == known.head && known.head.is_none_or(|it| it.seq <= verified.head.seq);
        if self.reset || extends_known_head || known == Anchor::default() {
            let anchor =
                Anchor { public_key: Some(verified.public_key), head: Some(verified.head) };
            if let Err(error) = local_state.save_anchor(anchor) {
                notice(&format!(
                    "this head is not remembered, so keep it yourself: {}",
                    error.message
                ));
            }
        }
        printed
    }

    /// Verifies an exported file. Also returns the hint to show if the file is broken.
    fn verify_file(
        &self,
        path: &Path,
        anchor: Anchor,
        local_state: &LocalState,
    ) -> Result<(Verdict, &str), Error> {
        let mut verifier =
            if self.head.is_some() { Verifier::resuming(anchor) } else { Verifier::new(anchor) };
        let pushed = records::push_file(path, &mut verifier)?;
        if self.older || (self.head.is_none() && local_state.last_export() == Some(verifier.head()))
        {
            verifier.allow_earlier_end();
        }
        Ok(match pushed {
            Err(broken) if anchor.head.is_none_or(|seen| seen.seq != broken.seq) => {
                (Verdict::Broken(broken), HINT_COMPARE_WITH_SERVICE)
            }
            pushed => (pushed.and_then(|()| verifier.finish()).into(), HINT_MAYBE_PARTIAL_EXPORT),
        })
    }
}

async fn verify_service(anchor: Anchor) -> Result<Verdict, Error> {
    let mut attempts = 0;
    let (before, verified) = loop {
        let client = manage_client().await?;
        let before = mappings::current(&client).await?;
        let lines = match records::from_service(&client, 0).await {
            Err(error) if error.code == ErrorCode::Unavailable => {
                return ask_the_proxy(&client, anchor).await.ok_or(error);
            }
            lines => lines?,
        };
        attempts += 1;
        match records::verify_stream(lines, anchor).await {
            Err(error) if error.code == ErrorCode::Unavailable && attempts < MAX_ATTEMPTS => {}
            verified => break (before, verified?),
        }
    };
    // The token may have expired while the log was read.
    let after = mappings::current(&manage_client().await?).await?;
    Ok(verified.and_then(|verified| verified.with_mappings(before.digest, after.digest)).into())
}

/// Asks for the proxy's own verdict. A proxy that refuses to extend its log serves no records, but
/// it still reports where the log is broken. Only a verdict of "broken" is trusted.
async fn ask_the_proxy(client: &Client, anchor: Anchor) -> Option<Verdict> {
    let verdict = client.json(client.request(Method::POST, "/v1/audit/verify").json(&anchor)).await;
    verdict.ok().filter(|verdict| matches!(verdict, Verdict::Broken(_)))
}

fn describe(out: &mut impl Write, verified: &Verified, anchor: Anchor) -> io::Result<()> {
    let Verified { first_seq, head, public_key, .. } = verified;
    write_line(out, format!("The log is whole from record {first_seq} to record {}.", head.seq))?;
    write_line(out, format!("head  {head}"))?;
    write_line(out, format!("key   {public_key} (id {})", public_key.id()))?;
    match anchor.public_key {
        None => write_line(
            out,
            "This key was not known before: compare it with the one that the operator has.",
        )?,
        Some(known) if known != *public_key => {
            write_line(out, format!("The known key {} handed over to this one.", known.id()))?
        }
        Some(_) => {}
    }
    let compared = match anchor.head.map(|seen| seen.seq) {
        None => {
            "No earlier head was known, so a tail that was cut before now would not show.".into()
        }
        Some(seen) if seen > head.seq => {
            format!("It is an older export: the log has since reached record {seen}.")
        }
        Some(seen) if seen + 1 < *first_seq => format!(
            "The head seen before, record {seen}, has been pruned and could not be compared."
        ),
        Some(seen) => format!("It goes on from the head seen before, record {seen}."),
    };
    write_line(out, compared)
}
