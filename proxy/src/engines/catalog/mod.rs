//! What one role may read in one source: its relations, with their columns and keys, and what each
//! view or partition draws on.
//!
//! Everything that needs these facts gets them here. Requests that arrive together share one read
//! of the database, and one copy of the result.

mod definition;
mod definition_cache;
mod definitions;
mod holders;
mod listing;
mod notes;
mod reads;
mod relations;
mod search;
mod terms;
mod views;

use std::sync::Arc;
use std::time::Duration;

use dq_api::Error;
use dq_api::schema::{SchemaRequest, Table};
use dq_api::text::nearest;

pub use self::definition::{Content, DefinedColumn, Definition, MAX_DESCENDANTS};
use self::definitions::Definitions;
pub use self::listing::Listing;
use self::listing::Selection;
pub use self::notes::{TableIndex, find_columns};
pub use self::reads::Reach;
use self::reads::RecentReads;
use self::relations::Contents;
pub use self::relations::{Relations, Scope};
use self::terms::ExampleVerdicts;
pub use self::terms::try_example;
use super::engine::Engine;
use super::shared::cache::Cache;
use crate::config::Notes;
use crate::query::Job;

/// How long relations and definitions are kept. For this long after a change, a hint can name a
/// revoked column, and the log can miss a new one.
const MAX_AGE: Duration = Duration::from_secs(5);
/// How long a listing waits for the names that would correct a misspelled table.
const SUGGESTION_TIMEOUT: Duration = Duration::from_secs(3);
/// With more tables than this, a hint is made from only those that it is about.
const MAX_TABLES_FOR_HINTS: usize = 2_000;
const MAX_NAMES_FOR_HINTS: usize = 10;

#[derive(Default)]
pub struct Catalog {
    all: Arc<Cache<Contents>>,
    names: Cache<Option<Vec<String>>>,
    examples: ExampleVerdicts,
    definitions: Definitions,
    recent_reads: RecentReads,
}

impl Catalog {
    /// The tables and terms that `dq schema` asked for, as they are now.
    pub async fn list(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
        request: &SchemaRequest,
        notes: &Notes,
    ) -> Result<Listing, Error> {
        let selection = Selection::of(request)?;
        let Contents { tables, unlisted_catalogs } = match selection.bare_names().as_slice() {
            [] => Contents::clone(&*self.refresh(engine, job).await?),
            names => {
                let mut relations = engine.relations(job, Scope::Named(names)).await?;
                let named = relations.tables_mut().filter(|table| selection.is_named(table));
                views::add_definitions(engine, job, named.collect()).await;
                relations.finish()
            }
        };
        let terms = self.examples.select(engine, job, &notes.terms, &selection).await;
        match selection.apply(tables, notes, terms) {
            Ok(mut listing) => {
                let sampled = listing.iter().filter(|it| request.samples && !it.columns.is_empty());
                listing.samples = sampled.map(|table| engine.sample(table)).collect();
                Ok(listing.without_catalogs(unlisted_catalogs))
            }
            Err(missing) => {
                let typed = [missing.name()];
                let near = self.for_hints(engine, job, &typed);
                let all = tokio::time::timeout(SUGGESTION_TIMEOUT, near).await;
                Err(missing.not_found(
                    &all.ok().and_then(Result::ok).unwrap_or_default(),
                    &unlisted_catalogs,
                ))
            }
        }
    }

    /// At least the relations that have one of the names in `typed`, or the nearest name to it.
    pub async fn for_hints(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
        typed: &[&str],
    ) -> Result<Arc<Vec<Table>>, Error> {
        if let Some(contents) = self.all.get(MAX_AGE) {
            return Ok(Arc::clone(&contents.tables));
        }
        let names = match self.names.get(MAX_AGE) {
            Some(names) => names,
            None => self.names.refresh(engine.table_names(job)).await?,
        };
        let Some(names) = names.as_deref().filter(|it| it.len() > MAX_TABLES_FOR_HINTS) else {
            return self.recent(engine, job).await;
        };
        let near = |typed: &&str| match names.iter().find(|it| it.eq_ignore_ascii_case(typed)) {
            Some(name) => vec![name.as_str()],
            None => nearest(typed, names.iter().map(String::as_str)),
        };
        let near = typed.iter().take(MAX_NAMES_FOR_HINTS).flat_map(near).map(String::from);
        match near.collect::<Vec<_>>().as_slice() {
            [] => Ok(Arc::default()),
            near => Ok(engine.relations(job, Scope::Named(near)).await?.finish().tables),
        }
    }

    /// All relations, as they were at most [`MAX_AGE`] ago.
    pub async fn recent(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
    ) -> Result<Arc<Vec<Table>>, Error> {
        Ok(Arc::clone(&self.recent_contents(engine, job).await?.tables))
    }

    async fn recent_contents(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
    ) -> Result<Arc<Contents>, Error> {
        match self.all.get(MAX_AGE) {
            Some(contents) => Ok(contents),
            None => self.refresh(engine, job).await,
        }
    }

    async fn refresh(&self, engine: &dyn Engine, job: Job<'_>) -> Result<Arc<Contents>, Error> {
        let read = async {
            // The old copy goes first, so that a large catalog is not in memory twice.
            self.all.evict(Duration::ZERO);
            Ok(engine.relations(job, Scope::All).await?.finish())
        };
        let tables = self.all.refresh(read).await;
        let cache = Arc::clone(&self.all);
        tokio::spawn(async move {
            tokio::time::sleep(MAX_AGE).await;
            cache.evict(MAX_AGE);
        });
        tables
    }
}
