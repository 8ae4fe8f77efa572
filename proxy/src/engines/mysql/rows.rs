//! A running query.

use dq_api::query::Column;
use dq_api::{Error, ErrorCode};

use super::Lease;
use super::failure::Failure;
use crate::engines::pool::Session;
use crate::engines::{Job, Row};

/// The server cuts a result at some of its limits, or makes it NULL, and only warns: GROUP_CONCAT's
/// length, `max_allowed_packet`, and the rows examined or steps of recursion.
const CUTS: [&str; 3] = ["1260", "1301", "1931"];

pub struct Rows {
    columns: Vec<Column>,
    /// Given back as soon as the statement ends.
    lease: Option<Lease>,
    row: Row,
    /// `row` was read ahead, and is still to be handed out.
    ahead: bool,
    timed_out: Box<Error>,
}

impl Rows {
    /// Waits for the first row, so that most errors come before a reply has begun.
    pub(super) async fn begin(lease: Lease, job: &Job) -> Result<Self, Error> {
        let columns = lease.fields().iter().map(|field| field.column.clone()).collect();
        let (row, timed_out) = (Row::default(), job.timed_out().into());
        let mut rows = Self { columns, lease: Some(lease), row, ahead: false, timed_out };
        rows.ahead = rows.advance().await?;
        Ok(rows)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub async fn next(&mut self) -> Result<Option<&Row>, Error> {
        let has_row = std::mem::take(&mut self.ahead) || self.advance().await?;
        Ok(has_row.then_some(&self.row))
    }

    async fn advance(&mut self) -> Result<bool, Error> {
        let Some(lease) = &mut self.lease else { return Ok(false) };
        let outcome = match lease.next_row(&mut self.row).await {
            Ok(true) => return Ok(true),
            Ok(false) => finish(lease).await,
            Err(failure) => Err(failure),
        };
        self.lease = None;
        match outcome.map_err(|failure| failure.for_caller("", || *self.timed_out.clone()))? {
            Some(cut) => Err(ErrorCode::TooLarge
                .because(format!("the database cut the result short: {cut}"))
                .with_hint("build shorter values, or read fewer rows")),
            None => Ok(false),
        }
    }
}

/// Gives the server's warning of a cut, if there is one.
async fn finish(lease: &mut Lease) -> Result<Option<String>, Failure> {
    let warnings = if lease.has_warnings() { lease.fetch("SHOW WARNINGS").await? } else { vec![] };
    lease.drain(0).await;
    let cut = warnings.into_iter().find(|[_level, code, _]| CUTS.contains(&code.as_str()));
    Ok(cut.map(|[.., message]| message))
}
