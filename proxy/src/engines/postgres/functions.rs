//! The source's functions, which the guard needs to check a call.

use std::sync::Arc;
use std::time::Duration;

use dq_api::{Error, TableName};

use super::Pool;
use super::guard::{Function, Functions, ParsedQuery};
use super::request::Request;
use crate::engines::shared::cache::Cache;
use crate::query::{Deadline, Row};

const MAX_AGE: Duration = Duration::from_secs(5);

pub const FUNCTIONS: &str = include_str!("functions.sql");

pub struct FunctionCache {
    /// The source's `allow_functions`.
    pub allowed: Vec<TableName>,
    cache: Cache<Functions>,
}

impl FunctionCache {
    pub fn new(allowed: Vec<TableName>) -> Self {
        Self { allowed, cache: Cache::default() }
    }

    /// The functions, read again if they are old or if `parsed` calls one that they lack.
    pub async fn for_query(
        &self,
        pool: &Arc<Pool>,
        parsed: &ParsedQuery,
        deadline: Deadline,
    ) -> Result<Arc<Functions>, Error> {
        if let Some(functions) =
            self.cache.get(MAX_AGE).filter(|it| !parsed.calls_unknown_function(it))
        {
            return Ok(functions);
        }
        pool.ensure_room(deadline).await?;
        let read = self.cache.refresh_by(deadline, |deadline| async move {
            let mut functions = Functions::default();
            let mut lease = pool.begin(&Request::fixed(FUNCTIONS, deadline.at), deadline).await?;
            let read = lease.for_each_row(|row| functions.add(&function(row), &self.allowed));
            read.await.map(|()| functions)
        });
        read.await
    }
}

/// Reads a row of [`FUNCTIONS`]. A missing cell counts as the unsafe answer.
fn function(row: &Row) -> Function<'_> {
    let mut cells = row.cells().map(Option::unwrap_or_default);
    let mut next = || cells.next().unwrap_or_default();
    Function {
        schema: next(),
        name: next(),
        is_volatile: next() != "f",
        is_compiled: next() == "t",
        extension: Some(next()).filter(|name| !name.is_empty()),
        is_usable: next() != "f",
        is_on_path: next() != "f",
        argument_counts: next().parse().unwrap_or(0)..=next().parse().unwrap_or(usize::MAX),
    }
}
