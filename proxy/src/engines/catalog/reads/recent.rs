//! The reads of a role's latest statements, so that one which is sent again with other parameters
//! is not resolved again.
//!
//! The reads follow from the outline and the definitions alone. An entry is used only with the very
//! values that it was made from, so it is never out of date. It keeps none of them in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::engines::catalog::definition_cache::Relation;
use crate::engines::catalog::definitions::Known;
use crate::query::Reads;
use crate::sql::outline::Outline;

const MAX_ENTRIES: usize = 16;

/// The newest entry is first.
#[derive(Default)]
pub struct RecentReads(Mutex<VecDeque<Entry>>);

struct Entry {
    outline: Weak<Outline>,
    relations: Vec<Weak<Relation>>,
    reads: Reads,
}

impl RecentReads {
    pub fn get(&self, outline: &Arc<Outline>, known: &Known) -> Option<Reads> {
        let entries = self.entries();
        let entry = entries.iter().find(|it| it.outline.as_ptr() == Arc::as_ptr(outline))?;
        let then = entry.relations.iter().map(Weak::as_ptr);
        let is_same = then.eq(known.handles().map(|it| it.as_ptr()));
        (is_same && !known.has_gaps).then(|| entry.reads.clone())
    }

    pub fn insert(&self, outline: &Arc<Outline>, known: &Known, reads: &Reads) {
        // An outline can come again only if the guard has kept it.
        if known.has_gaps || Arc::strong_count(outline) == 1 {
            return;
        }
        let (outline, relations) = (Arc::downgrade(outline), known.handles().collect());
        let mut entries = self.entries();
        entries.retain(|it| !it.outline.ptr_eq(&outline));
        entries.truncate(MAX_ENTRIES - 1);
        entries.push_front(Entry { outline, relations, reads: reads.clone() });
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
