//! Gets the definitions of some tables, and of everything behind those that are views.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use dq_api::limits::MAX_SQL_BYTES;
use dq_api::{Error, TableName};
use tokio::time::{Instant, timeout_at};

use super::definition::{Content, Definition};
use super::definition_cache::{DefinitionCache, Relation};
use crate::engines::engine::Engine;
use crate::query::Deadline;
use crate::sql::outline::Outline;

/// The limits on what one query can make dq look up and hold. The rest counts as unknown.
const MAX_RELATIONS: usize = 1_000;
const MAX_BYTES: usize = 32 << 20;
/// No database has a longer name.
const MAX_NAME_BYTES: usize = 1_024;

#[derive(Default)]
pub struct Definitions(Mutex<DefinitionCache>);

/// The relations that some names stand for.
#[derive(Default)]
pub struct Known {
    relations: BTreeMap<TableName, Option<Arc<Relation>>>,
    /// A relation is missing or out of date, because the source did not answer or a limit was met.
    pub has_gaps: bool,
}

impl Known {
    pub fn get(&self, name: &TableName) -> Option<&Relation> {
        self.relations.get(name)?.as_deref()
    }

    /// A handle to each relation, in the order of their names. One that is read again has a new one.
    pub fn handles(&self) -> impl Iterator<Item = Weak<Relation>> {
        self.relations.values().map(|it| it.as_ref().map(Arc::downgrade).unwrap_or_default())
    }
}

impl Definitions {
    pub fn cache(&self) -> MutexGuard<'_, DefinitionCache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With `since`, whatever was read before that time is read again.
    pub async fn load(
        &self,
        engine: &dyn Engine,
        mut wanted: BTreeSet<TableName>,
        since: Option<Instant>,
        deadline: Deadline,
    ) -> Known {
        let (mut known, mut bytes) = (Known::default(), 0);
        while !wanted.is_empty() {
            let room = if bytes < MAX_BYTES { MAX_RELATIONS - known.relations.len() } else { 0 };
            known.has_gaps |= wanted.len() > room;
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for name in wanted.into_iter().take(room) {
                let length: usize = name.parts().map(str::len).sum();
                match self.cache().get(&name, since) {
                    Some(relation) => found.push((name, relation)),
                    None if length > MAX_NAME_BYTES => found.push((name, None)),
                    None => missing.push(name),
                }
            }
            if !missing.is_empty() {
                // The future is boxed, so that a query which needs no read does not carry its state.
                let read = timeout_at(deadline.at, Box::pin(self.read(engine, &missing, deadline)));
                let read = read.await.unwrap_or_else(|_| Err(deadline.exceeded()));
                if let Err(Error { code, .. }) = &read {
                    tracing::warn!(%code, "cannot read a source's definitions for the log");
                }
                let mut fresh = read.unwrap_or_default().into_iter();
                for name in missing {
                    let (relation, is_valid) =
                        fresh.next().map_or_else(|| self.cache().last(&name), |it| (it, true));
                    known.has_gaps |= !is_valid;
                    found.push((name, relation));
                }
            }
            let relations = found.iter().filter_map(|(_, relation)| relation.as_ref());
            bytes += relations.clone().map(|it| it.definition.size()).sum::<usize>();
            let outlines = relations.filter_map(|relation| relation.outline.as_ref());
            wanted = outlines.flat_map(|outline| &outline.tables).cloned().collect();
            known.relations.extend(found);
            wanted.retain(|name| !known.relations.contains_key(name));
        }
        known
    }

    /// Reads `names` from the source, and caches them. The answers start with theirs, in order.
    async fn read(
        &self,
        engine: &dyn Engine,
        names: &[TableName],
        deadline: Deadline,
    ) -> Result<Vec<Option<Arc<Relation>>>, Error> {
        let mut due = self.cache().take_due();
        due.retain(|name| !names.contains(name));
        let (names, read_at) = ([names, &due].concat(), Instant::now());
        let definitions = engine.definitions(&names, deadline).await?;
        let mut relations = Vec::new();
        for (name, definition) in names.into_iter().zip(definitions) {
            let relation = match definition {
                Some(definition) => {
                    Some(Arc::new(with_outline(engine, definition, deadline).await))
                }
                None => None,
            };
            self.cache().insert(name, relation.clone(), read_at);
            relations.push(relation);
        }
        Ok(relations)
    }
}

/// A view's query goes through the guard, as a caller's would. What the guard refuses, such as a
/// call of an unsafe function, dq cannot follow.
async fn with_outline(engine: &dyn Engine, definition: Definition, deadline: Deadline) -> Relation {
    let outline = match &definition.content {
        Content::Stored | Content::Opaque => None,
        Content::View { sql, .. } if sql.len() > MAX_SQL_BYTES => {
            Some(Outline::opaque(BTreeSet::new()))
        }
        Content::View { sql, .. } => Some(match engine.vet(sql, deadline).await {
            Ok(query) => Arc::unwrap_or_clone(query.outline),
            Err(refusal) => Outline::opaque(refusal.tables),
        }),
    };
    Relation { definition, outline }
}
