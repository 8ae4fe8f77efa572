//! A running query.

use dq_api::Error;
use dq_api::query::Column;
use tokio::time::Instant;

use super::pool::Lease;
use crate::engines::{Job, Row};

pub struct Rows {
    columns: Vec<Column>,
    /// Given back as soon as the statement ends.
    lease: Option<Lease>,
    row: Row,
    /// `row` is the first, which was read ahead and is still to be handed out.
    ahead: bool,
    deadline: Instant,
    timed_out: Box<Error>,
}

impl Rows {
    /// Waits for the first row, so that most errors come before a reply has begun.
    pub(super) async fn begin(
        lease: Lease,
        columns: Vec<Column>,
        job: &Job,
    ) -> Result<Self, Error> {
        let mut rows = Self {
            columns,
            lease: Some(lease),
            row: Row::default(),
            ahead: false,
            deadline: job.deadline,
            timed_out: job.timed_out().into(),
        };
        rows.ahead = rows.next().await?.is_some();
        Ok(rows)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub async fn next(&mut self) -> Result<Option<&Row>, Error> {
        if std::mem::take(&mut self.ahead) {
            return Ok(Some(&self.row));
        }
        let Some(lease) = &mut self.lease else { return Ok(None) };
        match lease.next_row(&mut self.row).await {
            Ok(true) => Ok(Some(&self.row)),
            end => {
                self.lease = None;
                end.map(|_| None)
                    .map_err(|it| it.explain(self.deadline, || *self.timed_out.clone()))
            }
        }
    }
}
