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

/// A procedure is left out, since no query can call one.
const FUNCTIONS: &str = "SELECT n.nspname, p.proname,
        p.provolatile = 'v' AND 'pg_catalog.internal'::pg_catalog.regtype::pg_catalog.oid <> ALL (p.proargtypes),
        n.nspname = 'pg_catalog' OR l.lanname IN ('c', 'internal'),
        p.pronargs = p.pronargdefaults,
        p.pronargs >= 1 AND p.pronargs - p.pronargdefaults <= 1
    FROM pg_catalog.pg_proc p
    JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    JOIN pg_catalog.pg_language l ON l.oid = p.prolang
    WHERE p.prokind <> 'p'";

pub struct FunctionCache {
    /// The source's `allow_functions`.
    allowed: Vec<TableName>,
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
        volatile: next() != "f",
        built_in: next() == "t",
        accepts_no_arguments: next() != "f",
        accepts_one_argument: next() != "f",
    }
}
