//! Works out which columns of which tables a statement reads, for every engine.
//!
//! `resolver.rs` matches the names of one outline with columns. `trace.rs` follows the result
//! through views and partitions. A name that could mean two columns counts as both.

mod from;
mod graph;
mod names;
mod query;
mod recent;
mod resolver;
mod scope;
mod trace;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dq_api::audit::TableRead;
use dq_api::schema::{Table, TableColumn, TableKind};
use dq_api::{Error, TableName};
use tokio::time::Instant;

pub(super) use self::recent::RecentReads;
use self::trace::Trace;
use super::Catalog;
use crate::engines::engine::Engine;
use crate::engines::shared::error::unavailable;
use crate::query::{Deadline, Job, Reads};
use crate::sql::outline::Outline;

/// A query waits for definitions for half of its time, within these bounds. It then runs anyway.
const MIN_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(3);
/// The limit on the names in one record's `reads`.
const MAX_RECORD_BYTES: usize = 64 << 10;
const RELATIONS_PER_READ: usize = 100;

/// What a role reaches by selecting all that it may from one table or view.
pub struct Reach {
    pub relation: TableName,
    pub reads: Reads,
}

impl Catalog {
    /// What the statement would read. It never fails: what cannot be resolved makes it incomplete.
    pub async fn reads(
        &self,
        engine: &dyn Engine,
        outline: &Arc<Outline>,
        deadline: Deadline,
    ) -> Reads {
        let started = Instant::now();
        let deadline = Deadline::after((deadline.remaining() / 2).clamp(MIN_WAIT, MAX_WAIT));
        let mut since = None;
        loop {
            let known =
                self.definitions.load(engine, outline.tables.clone(), since, deadline).await;
            if let Some(reads) = self.recent_reads.get(outline, &known) {
                return reads;
            }
            let trace = Trace::of_statement(outline, &known);
            // A word that matches nothing may be a column that is newer than the cache.
            let may_be_stale = since.is_none()
                && !known.has_gaps
                && self.definitions.cache().learn(trace.unknown_words());
            if !may_be_stale {
                let reads = within_record_limit(trace.into_reads());
                self.recent_reads.insert(outline, &known, &reads);
                return reads;
            }
            since = Some(started);
        }
    }

    /// Every column that the role can read, by the table or view that it would select from.
    pub async fn reachable(&self, engine: &dyn Engine, job: Job<'_>) -> Result<Vec<Reach>, Error> {
        let (contents, mut reaches) = (self.recent_contents(engine, job).await?, Vec::new());
        // A review that left out a catalog would say that the role reads less than it does.
        if let Some(catalog) = contents.unlisted_catalogs.first() {
            return Err(unavailable(&format!("the catalog {catalog} does not answer")));
        }
        for tables in contents.tables.chunks(RELATIONS_PER_READ) {
            let names = tables.iter().map(|table| table.full_name.clone()).collect();
            let known = self.definitions.load(engine, names, None, job.deadline).await;
            for table in tables {
                let columns: BTreeSet<_> = table.columns.iter().map(stored_name).collect();
                let mut reads = Trace::of_columns(&table.full_name, &columns, &known).into_reads();
                mark_masked(table, &mut reads);
                reaches.push(Reach { relation: table.full_name.clone(), reads });
            }
        }
        Ok(reaches)
    }

    /// The tables of which `name` is a partition or a child, at any level.
    pub async fn ancestors(
        &self,
        engine: &dyn Engine,
        name: &TableName,
        deadline: Deadline,
    ) -> Vec<TableName> {
        let known = self.definitions.load(engine, [name.clone()].into(), None, deadline).await;
        let ancestors = known.get(name).into_iter().flat_map(|it| &it.definition.ancestors);
        ancestors.map(|ancestor| ancestor.name.clone()).collect()
    }
}

/// A table's masks hold for its partitions too. What is behind a view counts as read in the clear.
fn mark_masked(table: &Table, reads: &mut Reads) {
    let masked = table.columns.iter().filter(|column| column.mask.is_some());
    let masked: BTreeSet<_> = masked.map(stored_name).collect();
    let is_view = matches!(table.kind, TableKind::View | TableKind::MaterializedView);
    for read in reads.tables.iter_mut().filter(|read| !is_view || read.via.is_empty()) {
        read.masked = read.columns.iter().filter(|it| masked.contains(*it)).cloned().collect();
    }
}

/// A listing spells a column as a query must, with any quotes that it needs.
fn stored_name(TableColumn { name, .. }: &TableColumn) -> String {
    let unquote = |quote: &str| {
        Some(name.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
    };
    unquote("\"").or_else(|| unquote("`")).unwrap_or_else(|| name.clone())
}

fn within_record_limit(mut reads: Reads) -> Reads {
    let table_size = |table: &TableName| table.parts().map(str::len).sum::<usize>();
    let size = |read: &TableRead| {
        const PUNCTUATION: usize = 4;
        let tables = read.via.iter().chain([&read.table]).map(table_size);
        let columns = read.columns.iter().chain(&read.masked).map(String::len);
        tables.chain(columns).map(|bytes| bytes + PUNCTUATION).sum::<usize>()
    };
    let (mut room, count) = (MAX_RECORD_BYTES, reads.tables.len());
    reads.tables.retain(|read| room.checked_sub(size(read)).map(|left| room = left).is_some());
    reads.is_complete &= reads.tables.len() == count;
    reads
}
