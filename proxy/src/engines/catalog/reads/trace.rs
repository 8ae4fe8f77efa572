//! Follows a statement's reads through views, generated columns and partitions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use dq_api::TableName;
use dq_api::audit::TableRead;

use super::resolver::{Demand, Findings, TableUse, resolve};
use crate::engines::catalog::definition::{Content, Definition, MAX_DESCENDANTS};
use crate::engines::catalog::definitions::Known;
use crate::query::Reads;
use crate::sql::outline::Outline;

/// An entry names at most this many of the views and tables that lead to it.
const MAX_VIA: usize = 16;

pub struct Trace<'a> {
    known: &'a Known,
    findings: Findings<'a>,
    entries: BTreeMap<&'a TableName, Entry<'a>>,
    /// What has been followed of each view. It is followed again only if there is more.
    views: BTreeMap<&'a TableName, Entry<'a>>,
    omits_partitions: bool,
}

#[derive(Default)]
struct Entry<'a> {
    /// Each column, and whether it was read only as pseudonyms.
    columns: BTreeMap<&'a str, bool>,
    /// The outermost comes first.
    via: Vec<&'a TableName>,
}

impl<'a> Entry<'a> {
    /// Returns whether anything was new.
    fn add(
        &mut self,
        columns: impl IntoIterator<Item = &'a str>,
        masked: &[String],
        via: &[&'a TableName],
    ) -> bool {
        let before = (self.columns.len(), self.via.len());
        for column in columns {
            *self.columns.entry(column).or_insert(true) &= masked.iter().any(|it| it == column);
        }
        for step in via {
            if self.via.len() < MAX_VIA && !self.via.contains(step) {
                self.via.push(step);
            }
        }
        before != (self.columns.len(), self.via.len())
    }
}

impl<'a> Trace<'a> {
    pub fn of_statement(outline: &'a Outline, known: &'a Known) -> Self {
        let mut findings = Findings::default();
        let uses = resolve(outline, &Demand::Everything, known, &mut findings);
        let mut trace = Self::follow(uses, known, findings);
        trace.findings.is_incomplete |= trace.omits_partitions;
        trace
    }

    /// A table with too many partitions to list stands for them, and leaves this trace complete.
    pub fn of_columns(
        name: &'a TableName,
        columns: &'a BTreeSet<String>,
        known: &'a Known,
    ) -> Self {
        let columns = columns.iter().map(String::as_str).collect();
        Self::follow(vec![TableUse { name, is_only: false, columns }], known, Findings::default())
    }

    pub fn unknown_words(&self) -> impl Iterator<Item = &str> {
        self.findings.unknown_words.iter().copied()
    }

    /// The tables that are read directly come first.
    pub fn into_reads(self) -> Reads {
        let read = |(table, entry): (&TableName, Entry)| TableRead {
            table: table.clone(),
            columns: entry.columns.keys().map(|name| name.to_string()).collect(),
            masked: entry
                .columns
                .iter()
                .filter(|(_, is_masked)| **is_masked)
                .map(|(name, _)| name.to_string())
                .collect(),
            via: entry.via.into_iter().cloned().collect(),
        };
        let mut tables: Vec<_> = self.entries.into_iter().map(read).collect();
        tables.sort_by_key(|read| read.via.len());
        Reads { tables, is_complete: !(self.findings.is_incomplete || self.known.has_gaps) }
    }

    fn follow(uses: Vec<TableUse<'a>>, known: &'a Known, findings: Findings<'a>) -> Self {
        let (entries, views) = Default::default();
        let mut trace = Self { known, findings, entries, views, omits_partitions: false };
        let mut pending: VecDeque<_> = uses.into_iter().map(|table| (table, Vec::new())).collect();
        while let Some((table, mut via)) = pending.pop_front() {
            let behind = trace.add(table, &mut via);
            pending.extend(behind.into_iter().map(|table| (table, via.clone())));
        }
        trace
    }

    /// Records one use, and returns the uses behind it. `via` then ends in the table itself.
    fn add(&mut self, table: TableUse<'a>, via: &mut Vec<&'a TableName>) -> Vec<TableUse<'a>> {
        let TableUse { name, is_only, mut columns } = table;
        let Some(relation) = self.known.get(name) else {
            self.entries.entry(name).or_default().add(columns, &[], via);
            self.findings.is_incomplete = true;
            return Vec::new();
        };
        let definition = &relation.definition;
        add_sources(definition, &mut columns);
        self.entries.entry(&definition.name).or_default().add(
            columns.iter().copied(),
            &definition.masked,
            via,
        );
        via.push(&definition.name);
        self.add_family(definition, is_only, &columns, via);
        let (Content::View { is_read_whole, .. }, Some(outline)) =
            (&definition.content, &relation.outline)
        else {
            self.findings.is_incomplete |= matches!(definition.content, Content::Opaque);
            return Vec::new();
        };
        self.findings.is_incomplete |= definition.reads_unseen_columns;
        let followed = self.views.entry(&definition.name).or_default();
        if !followed.add(columns, &[], via) {
            return Vec::new();
        }
        if self.findings.spend(definition.columns.len() + outline.tables.len()).is_none() {
            self.findings.is_incomplete = true;
            return Vec::new();
        }
        let outputs = definition.columns.iter().filter(|column| column.is_in_star);
        let wanted = outputs.map(|column| followed.columns.contains_key(&*column.name));
        let demand =
            if *is_read_whole { Demand::Everything } else { Demand::Outputs(wanted.collect()) };
        resolve(outline, &demand, self.known, &mut self.findings)
    }

    /// The rows of a partition or a child are also those of the tables above it.
    fn add_family(
        &mut self,
        Definition { ancestors, descendants, masked, .. }: &'a Definition,
        is_only: bool,
        columns: &BTreeSet<&'a str>,
        via: &[&'a TableName],
    ) {
        for ancestor in ancestors {
            let shared =
                ancestor.columns.iter().map(String::as_str).filter(|it| columns.contains(it));
            self.entries.entry(&ancestor.name).or_default().add(shared, masked, via);
        }
        if !is_only && descendants.len() > MAX_DESCENDANTS {
            self.omits_partitions = true;
        } else if !is_only {
            for descendant in descendants {
                self.entries.entry(descendant).or_default().add(
                    columns.iter().copied(),
                    masked,
                    via,
                );
            }
        }
    }
}

/// Adds the columns that `columns` are generated from, through any chain.
fn add_sources<'a>(definition: &'a Definition, columns: &mut BTreeSet<&'a str>) {
    let derived = || definition.columns.iter().filter(|column| !column.sources.is_empty());
    let mut count = 0;
    while count < columns.len() {
        count = columns.len();
        for column in derived() {
            if columns.contains(&*column.name) {
                columns.extend(column.sources.iter().map(String::as_str));
            }
        }
    }
}
