//! `dqctl audit list --follow`.

use std::io::{self, Write};
use std::time::Duration;

use dq_api::audit::{FeedLine, LoggedQuery, Search};
use dq_api::error::NextStep;
use dq_common::output::QueryFormat;

use super::{NEW_OPTIONS, line, notices};
use crate::client::Method;
use crate::control::manage_client;
use crate::control::old_proxy::too_old;
use crate::control::report::{self, write_line};
use crate::output::{CommandError, notice};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// Lines are printed as they arrive, so the columns have fixed widths. A longer cell overflows.
const WIDTHS: [usize; line::HEADER.len()] = [20, 36, 16, 16, 23, 5, 0, 0];

struct Follower<'a> {
    search: &'a Search,
    /// The output format, or `None` for a table.
    format: Option<QueryFormat>,
    /// Everything up to this record has been printed.
    after: Option<u64>,
    retry_delay: Duration,
}

/// Prints `first`, and then each query logged after the record `after`. When the token expires or
/// the proxy restarts, it reconnects without missing a query.
pub async fn run(
    search: &Search,
    first: Vec<LoggedQuery>,
    after: Option<u64>,
    format: Option<QueryFormat>,
) -> Result<(), CommandError> {
    match format {
        Some(format) => format.write_start(&mut io::stdout())?,
        None => write_padded(&mut io::stdout(), line::HEADER)?,
    }
    let mut follower = Follower { search, format, after, retry_delay: FIRST_RETRY_DELAY };
    follower.print(&first)?;
    loop {
        match follower.listen().await {
            Ok(()) => {}
            Err(CommandError::Error(error)) if error.code.next_step() == NextStep::TryLater => {
                notice(&format!("{}; trying again", error.message));
            }
            Err(failure) => return Err(failure),
        }
        tokio::time::sleep(follower.retry_delay).await;
        follower.retry_delay = (follower.retry_delay * 2).min(MAX_RETRY_DELAY);
    }
}

impl Follower<'_> {
    async fn listen(&mut self) -> Result<(), CommandError> {
        let client = manage_client().await?;
        let request = client.request(Method::GET, "/v1/audit/follow").query(self.search);
        let mut lines = client
            .lines(request.query(&[("after", self.after)]))
            .await
            .map_err(too_old(NEW_OPTIONS))?;
        // A batch is printed only once it is complete. Otherwise a lost connection would repeat its
        // start.
        let mut batch = Vec::new();
        while let Some(line) = lines.next_json().await? {
            match line {
                FeedLine::Query(logged) => batch.push(*logged),
                FeedLine::Next(after) => {
                    self.print(&std::mem::take(&mut batch))?;
                    (self.after, self.retry_delay) = (Some(after), FIRST_RETRY_DELAY);
                }
                FeedLine::Error(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn print(&self, queries: &[LoggedQuery]) -> io::Result<()> {
        let mut out = report::out();
        for logged in queries {
            notices::if_damaged(logged);
            match self.format {
                Some(format) => format.write(&mut out, logged)?,
                None => write_padded(&mut out, line::cells(logged, self.search))?,
            }
        }
        out.flush()
    }
}

fn write_padded(out: &mut impl Write, cells: [impl AsRef<str>; WIDTHS.len()]) -> io::Result<()> {
    let padded = cells.iter().zip(WIDTHS).map(|(cell, width)| format!("{:width$}", cell.as_ref()));
    write_line(out, padded.collect::<Vec<_>>().join("  ").trim_end())
}
