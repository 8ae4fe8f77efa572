//! The definitions that a role's queries have needed lately, by the name that they used.
//!
//! A database can have too many tables to read them all every few seconds, so each definition is
//! read when a query first names it. Those in use are renewed together, before they expire.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use dq_api::TableName;
use tokio::time::Instant;

use super::MAX_AGE;
use super::definition::Definition;
use crate::sql::outline::Outline;

/// From this age, a table that is in use is renewed along with the next read.
const DUE_AGE: Duration = Duration::from_secs(2);
/// From this age, one query renews a definition while the others go on using it.
const RENEW_AGE: Duration = Duration::from_secs(4);
const MAX_DUE: usize = 200;
const MAX_BYTES: usize = 16 << 20;
const ENTRY_BYTES: usize = 512;
const MAX_WORDS: usize = 4096;
const MAX_WORD_BYTES: usize = 256;

pub struct Relation {
    pub definition: Definition,
    /// The outline of a view's query.
    pub outline: Option<Outline>,
}

#[derive(Default)]
pub struct DefinitionCache {
    entries: HashMap<TableName, Entry>,
    bytes: usize,
    due: Vec<TableName>,
    /// The words that have matched no column of fresh definitions. Most are keywords.
    words: HashSet<String>,
}

struct Entry {
    /// `None` if there was no such table.
    relation: Option<Arc<Relation>>,
    read_at: Instant,
    size: usize,
    is_due: bool,
    is_being_renewed: bool,
}

impl DefinitionCache {
    /// The cached answer for `name`, unless the caller must read it. With `since`, only an answer
    /// from after that time will do.
    pub fn get(
        &mut self,
        name: &TableName,
        since: Option<Instant>,
    ) -> Option<Option<Arc<Relation>>> {
        let entry = self.entries.get_mut(name)?;
        let age = entry.read_at.elapsed();
        if age >= MAX_AGE || since.is_some_and(|since| entry.read_at < since) {
            return None;
        }
        if age >= RENEW_AGE && !std::mem::replace(&mut entry.is_being_renewed, true) {
            return None;
        }
        // Reading a view can wait for a lock on its tables, which must not delay other queries.
        let is_table = entry.relation.as_ref().is_some_and(|it| it.outline.is_none());
        if age >= DUE_AGE && is_table && !entry.is_due && self.due.len() < MAX_DUE {
            entry.is_due = true;
            self.due.push(name.clone());
        }
        Some(entry.relation.clone())
    }

    /// The last answer for `name` however old, and whether it is still valid.
    pub fn last(&self, name: &TableName) -> (Option<Arc<Relation>>, bool) {
        let entry = self.entries.get(name);
        let is_valid = entry.is_some_and(|entry| entry.read_at.elapsed() < MAX_AGE);
        (entry.and_then(|entry| entry.relation.clone()), is_valid)
    }

    pub fn take_due(&mut self) -> Vec<TableName> {
        std::mem::take(&mut self.due)
    }

    pub fn insert(&mut self, name: TableName, relation: Option<Arc<Relation>>, read_at: Instant) {
        if self.entries.get(&name).is_some_and(|newer| newer.read_at > read_at) {
            return;
        }
        if self.bytes > MAX_BYTES {
            self.make_room();
        }
        let size = ENTRY_BYTES + relation.as_ref().map_or(0, |it| it.definition.size());
        let entry = Entry { relation, read_at, size, is_due: false, is_being_renewed: false };
        self.bytes += size;
        self.bytes -= self.entries.insert(name, entry).map_or(0, |replaced| replaced.size);
    }

    /// Remembers `words`, and returns whether any of them is new.
    pub fn learn<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) -> bool {
        let mut any_is_new = false;
        for word in words {
            if word.len() <= MAX_WORD_BYTES && !self.words.contains(word) {
                if self.words.len() == MAX_WORDS {
                    self.words.clear();
                }
                any_is_new |= self.words.insert(word.into());
            }
        }
        any_is_new
    }

    fn make_room(&mut self) {
        self.entries.retain(|_, entry| entry.read_at.elapsed() < MAX_AGE);
        self.bytes = self.entries.values().map(|entry| entry.size).sum();
        if self.bytes > MAX_BYTES / 2 {
            self.entries.clear();
            self.bytes = 0;
        }
    }
}
