//! The rows of a running query.

use async_trait::async_trait;
use dq_api::{Error, ErrorCode};

use super::Lease;
use super::error::{self, SessionError};
use crate::engines::shared::pool::Session;
use crate::query::{Column, Deadline, Row, RowSource};

/// The warnings with which the server reports that it cut a result short or replaced a value with
/// NULL. They are for GROUP_CONCAT's length, `max_allowed_packet`, and the limits on examined rows
/// and recursion.
const TRUNCATION_WARNINGS: [&str; 3] = ["1260", "1301", "1931"];

pub struct Rows {
    lease: Lease,
    columns: Vec<Column>,
    deadline: Deadline,
}

impl Rows {
    pub fn new(lease: Lease, deadline: Deadline) -> Self {
        let columns = lease.fields().iter().map(|field| field.column.clone()).collect();
        Self { lease, columns, deadline }
    }
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        let failed = |cause| error::for_caller(cause, "", self.deadline);
        if self.lease.next_row(row).await.map_err(failed)? {
            return Ok(true);
        }
        match finish(&mut self.lease).await.map_err(failed)? {
            Some(cut) => Err(ErrorCode::TooLarge
                .because(format!("the database cut the result short: {cut}"))
                .with_hint("build shorter values, or read fewer rows")),
            None => Ok(false),
        }
    }
}

/// Resets the session. Returns the server's warning about a cut result, if there is one.
async fn finish(lease: &mut Lease) -> Result<Option<String>, SessionError> {
    let warnings = if lease.has_warnings() { lease.fetch("SHOW WARNINGS").await? } else { vec![] };
    lease.drain(0).await;
    let cut =
        warnings.into_iter().find(|[_level, code, _]| TRUNCATION_WARNINGS.contains(&code.as_str()));
    Ok(cut.map(|[.., message]| message))
}
