//! What an engine is told about the work that it does.

use std::time::Duration;

use dq_api::query::Cell;
use dq_api::{Error, ErrorCode, IssuerName, QueryId};
use tokio::time::Instant;

#[derive(Debug)]
pub struct Job {
    pub query_id: QueryId,
    pub requester: Requester,
    /// The whole time allowed, which ends at `deadline`.
    pub timeout: Duration,
    pub deadline: Instant,
}

/// The caller, as row security policies see them.
#[derive(Debug, Clone)]
pub struct Requester {
    pub issuer: IssuerName,
    pub subject: String,
    pub verified_email: Option<String>,
    pub groups: Vec<String>,
}

/// The caller's own text, which is sent as it is.
#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    pub sql: &'a str,
    pub params: &'a [Cell],
}

impl Statement<'_> {
    /// For the engines whose placeholder is `?`.
    pub fn expect_params(&self, placeholders: usize) -> Result<(), Error> {
        let given = self.params.len();
        if given == placeholders {
            return Ok(());
        }
        let plural = if placeholders == 1 { "" } else { "s" };
        let message = format!("the query takes {placeholders} parameter{plural}, and got {given}");
        Err(ErrorCode::BadRequest.because(message).with_hint("give one --param for each `?`"))
    }
}

impl Job {
    pub fn timed_out(&self) -> Error {
        let limit = humantime::format_duration(self.timeout);
        ErrorCode::Timeout
            .because(format!("the query was stopped at its time limit of {limit}"))
            .with_hint("filter or aggregate to read less; `dq explain` shows the plan")
    }
}
