//! The columns that one role should have masked or hidden.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dq_api::TableName;
use dq_api::masks::Domain;
use dq_api::schema::Table;

use super::names::{Kind, kind_of};
use crate::config::ColumnRule;
use crate::engines::masks::{CopiedColumn, FoundColumn, Inspection};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    table: TableName,
    /// Without quotes.
    name: String,
}

pub struct Proposal<'a> {
    written: &'a [ColumnRule],
    tables: &'a [Table],
    /// The columns that `written` names. Each has its domain, or `None` if it is hidden.
    existing: BTreeMap<Column, Option<Domain>>,
    added: BTreeMap<Column, Option<Domain>>,
    pub notes: BTreeSet<String>,
}

impl Column {
    fn new(table: &TableName, spelled: &str) -> Self {
        Self { table: table.clone(), name: without_quotes(spelled) }
    }

    fn found(FoundColumn { table, name, .. }: &FoundColumn) -> Self {
        Self::new(table, name)
    }

    pub fn is_among(&self, inspection: &Inspection) -> bool {
        inspection.columns.iter().any(|it| Self::found(&it.column) == *self)
    }

    fn path(&self, is_bare: bool) -> String {
        let schema = self.table.schema.as_ref().filter(|_| !is_bare);
        let schema = schema.map(|schema| format!("{schema}.")).unwrap_or_default();
        format!("{schema}{}.{}", self.table.name, self.name)
    }
}

impl<'a> Proposal<'a> {
    /// Starts from the role's own entries, and adds the columns whose names and types suggest it.
    pub fn new(written: &'a [ColumnRule], resolved: &Inspection, tables: &'a [Table]) -> Self {
        let existing =
            resolved.columns.iter().map(|it| (Column::found(&it.column), it.domain.clone()));
        let (added, notes) = Default::default();
        let mut proposal = Self { written, tables, existing: existing.collect(), added, notes };
        let guesses = tables.iter().flat_map(|table| {
            let name = &table.full_name;
            let guess = |it| Some((kind_of(&name.name, it)?, Column::new(name, &it.name)));
            table.columns.iter().filter_map(guess)
        });
        let guesses: Vec<_> = guesses.collect();
        // A kind keeps the domain that the role already has for it, so that its columns join.
        let domains = guesses.iter().filter_map(|(kind, column)| match kind {
            Kind::Personal(name) => Some((*name, proposal.existing.get(column)?.clone()?)),
            Kind::Secret => None,
        });
        let domains: HashMap<_, _> = domains.collect();
        for (kind, column) in guesses {
            let domain = match kind {
                Kind::Personal(name) => domains.get(name).cloned().or(name.parse().ok()),
                Kind::Secret => None,
            };
            proposal.set(column, domain);
        }
        proposal
    }

    /// Gives the columns that foreign keys join one domain: that of an existing entry, or else that
    /// of the column that the others refer to.
    pub fn follow_foreign_keys(&mut self) {
        let by_name: HashMap<_, _> =
            self.tables.iter().map(|it| (&it.name, &it.full_name)).collect();
        let (mut neighbours, mut referring) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for table in self.tables {
            for key in &table.foreign_keys {
                let Some(other_table) = by_name.get(&key.other_table) else { continue };
                for (own, other) in key.columns.iter().zip(&key.other_columns) {
                    let (own, other) =
                        (Column::new(&table.full_name, own), Column::new(other_table, other));
                    neighbours.entry(own.clone()).or_default().push(other.clone());
                    neighbours.entry(other).or_default().push(own.clone());
                    referring.insert(own);
                }
            }
        }
        let mut added: Vec<_> = self.added.clone().into_iter().collect();
        added.sort_by_key(|(column, _)| referring.contains(column));
        for (start, domain) in self.existing.clone().into_iter().chain(added) {
            let mut pending = vec![start];
            while let Some(column) = pending.pop() {
                if let Some(joined) = neighbours.remove(&column) {
                    pending.extend(joined);
                    self.set(column, domain.clone());
                }
            }
        }
    }

    /// Protects each copy as its origin is protected. Returns whether that changed anything.
    pub fn add_copies(&mut self, copies: &[CopiedColumn]) -> bool {
        let before = self.added.clone();
        for CopiedColumn { origin, relation, column } in copies {
            let mut protected = self.existing.iter().chain(&before);
            let origin_path = without_quotes(origin);
            let domain = protected.find(|(it, _)| without_quotes(&it.path(false)) == origin_path);
            let domain = domain.and_then(|(_, domain)| domain.clone());
            let is_it =
                |it: &&Table| without_quotes(&it.full_name.to_string()) == without_quotes(relation);
            let Some(table) = self.tables.iter().find(is_it) else { continue };
            if let Some(name) = column {
                let copy = Column::new(&table.full_name, name);
                if !self.added.contains_key(&copy) {
                    self.set(copy, domain);
                }
                continue;
            }
            for column in &table.columns {
                self.set(Column::new(&table.full_name, &column.name), None);
            }
            self.notes.insert(format!(
                "Any column of {relation} could show protected values, so all are hidden."
            ));
        }
        self.added != before
    }

    /// The new entries, each as a mask, which is how every engine can be asked to find a column.
    pub fn probes(&self, is_bare: bool) -> Vec<ColumnRule> {
        let probe = |column: &Column| ColumnRule {
            column: column.path(is_bare).into(),
            domain: "probe".parse().ok(),
        };
        self.added.keys().map(probe).collect()
    }

    /// Drops the new entries that the engine could not apply.
    pub fn keep_only(&mut self, found: &Inspection) {
        for (column, _) in self.added.extract_if(.., |column, _| !column.is_among(found)) {
            let path = column.path(false);
            self.notes.insert(format!("{path} looks sensitive, and dq cannot mask or hide it."));
        }
    }

    /// The role's entries as they are written, and the new ones.
    pub fn rules(&self, is_bare: impl Fn(&Column) -> bool) -> Vec<ColumnRule> {
        let added = self.added.iter().map(|(column, domain)| ColumnRule {
            column: column.path(is_bare(column)).into(),
            domain: domain.clone(),
        });
        let rules: BTreeSet<_> = self.written.iter().cloned().chain(added).collect();
        rules.into_iter().collect()
    }

    /// Changes nothing if one of the role's entries names the column.
    fn set(&mut self, column: Column, domain: Option<Domain>) {
        let names_it =
            |it: &ColumnRule| it.column.names(&column.table, &column.name, str::to_lowercase);
        let is_new = !self.written.iter().any(names_it);
        self.added.extend(is_new.then_some((column, domain)));
    }
}

fn without_quotes(text: &str) -> String {
    text.replace(['"', '`'], "")
}
