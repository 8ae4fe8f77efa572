//! What an engine is told about the query that it runs.

use dq_api::query::Param;
use dq_api::{Error, ErrorCode, QueryId};

use super::{Deadline, MemoryShare, Requester};

#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub query_id: QueryId,
    pub requester: &'a Requester,
    pub deadline: Deadline,
    /// The caller receives at most this many rows. One more is read, to learn whether any are left.
    pub max_rows: u64,
    /// The caller's share of the memory for large rows.
    pub row_memory: &'a MemoryShare,
}

/// The caller's SQL and parameters, unchanged.
#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    pub sql: &'a str,
    pub params: &'a [Param],
}

impl Statement<'_> {
    /// Fails unless there is one parameter for each of the statement's placeholders. The hint says
    /// how the dialect writes a placeholder.
    pub fn expect_params(&self, placeholders: usize, hint: &str) -> Result<(), Error> {
        let given = self.params.len();
        if given == placeholders {
            return Ok(());
        }
        let plural = if placeholders == 1 { "" } else { "s" };
        let message = format!("the query takes {placeholders} parameter{plural}, and got {given}");
        Err(ErrorCode::BadRequest.because(message).with_hint(hint))
    }
}
