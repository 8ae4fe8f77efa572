//! Resolves one outline: a caller's statement, or the query of one view.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::TableName;

use super::graph::{Graph, Node};
use super::scope::{Column, Scope, Shape};
use crate::engines::catalog::definition_cache::Relation;
use crate::engines::catalog::definitions::Known;
use crate::sql::outline::{Outline, Reference};

/// The comparisons that one statement may take, with its views.
const MAX_STEPS: usize = 1_000_000;
/// A column that is added to the graph counts as this many steps, which bounds the memory too.
const STEPS_PER_COLUMN: usize = 10;

/// What is wanted of an outline.
pub enum Demand {
    /// Every column that it names, except in a CTE that nothing names. The database checks the
    /// caller's right to each, even if a subquery selects it for nothing.
    Everything,
    /// Its rows, and those output columns that are true here.
    Outputs(Vec<bool>),
}

/// One mention of a table or view, and the columns that are read through it.
pub struct TableUse<'a> {
    pub name: &'a TableName,
    pub is_only: bool,
    pub columns: BTreeSet<&'a str>,
}

/// What holds for a statement together with all its views.
#[derive(Default)]
pub struct Findings<'a> {
    pub is_incomplete: bool,
    pub unknown_words: BTreeSet<&'a str>,
    steps: usize,
}

/// Its methods return `None` once the steps have run out.
pub struct Resolver<'a, 'f> {
    pub outline: &'a Outline,
    pub demand: &'f Demand,
    pub known: &'a Known,
    pub findings: &'f mut Findings<'a>,
    pub graph: Graph,
    /// What is read is all that this node depends on.
    pub root: Node,
    /// The enclosing SELECTs, outermost first.
    pub scopes: Vec<Scope<'a>>,
    /// The CTEs of the enclosing queries, outermost first.
    pub ctes: Vec<CteState<'a>>,
    /// The name of each CTE so far, and a node for the whole of its result.
    pub all_ctes: Vec<(&'a str, Node)>,
    /// For each CTE that is being resolved: the number of scopes around it, and its outer references.
    pub open_ctes: Vec<(usize, BTreeSet<&'a Reference>)>,
    pub tables: Vec<(TableUse<'a>, Shape<'a>)>,
    /// The columns that a table is not known to have but may have, by the node of its rows.
    pub guesses: BTreeMap<Node, Vec<Column<'a>>>,
}

pub struct CteState<'a> {
    pub name: &'a str,
    /// Until the CTE is resolved, this stands for the whole of its result.
    pub shape: Shape<'a>,
    pub is_visible: bool,
    /// The names that the CTE's own tables do not have. `None` until it is resolved.
    pub outer_references: Option<BTreeSet<&'a Reference>>,
    pub is_used_early: bool,
}

impl Findings<'_> {
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.saturating_add(steps).saturating_add(1);
        (self.steps <= MAX_STEPS).then_some(())
    }

    /// Spends the steps for comparing `names` with `count` other names.
    pub fn spend_comparing(&mut self, names: &[impl AsRef<str>], count: usize) -> Option<()> {
        let each: usize = names.iter().map(|name| steps_for_length(name.as_ref())).sum();
        self.spend(count.saturating_mul(1 + each))
    }

    /// Spends the steps for adding `columns` to the graph.
    pub fn spend_adding(&mut self, columns: &[Column]) -> Option<()> {
        let steps = |it: &Column| STEPS_PER_COLUMN + it.name.map_or(0, steps_for_length);
        self.spend(columns.iter().map(steps).sum())
    }
}

/// A long name takes longer to compare, and much longer if it is not ASCII.
fn steps_for_length(name: &str) -> usize {
    name.len() / if name.is_ascii() { 32 } else { 4 }
}

pub fn resolve<'a>(
    outline: &'a Outline,
    demand: &Demand,
    known: &'a Known,
    findings: &mut Findings<'a>,
) -> Vec<TableUse<'a>> {
    findings.is_incomplete |= outline.calls_opaque_function;
    let mut graph = Graph::default();
    let root = graph.add();
    let (scopes, all_ctes, ctes, open_ctes, tables, guesses) = Default::default();
    let resolver = Resolver {
        outline,
        demand,
        all_ctes,
        known,
        findings,
        graph,
        root,
        scopes,
        ctes,
        open_ctes,
        tables,
        guesses,
    };
    resolver.uses().unwrap_or_else(|| {
        let whole = |name| {
            let columns = known.get(name).into_iter().flat_map(|it| &it.definition.columns);
            TableUse { name, is_only: false, columns: columns.map(|it| &*it.name).collect() }
        };
        outline.tables.iter().map(whole).collect()
    })
}

impl<'a> Resolver<'a, '_> {
    fn uses(mut self) -> Option<Vec<TableUse<'a>>> {
        let shape = self.query(self.outline.query.as_ref()?, Vec::new())?;
        let root = self.root;
        self.graph.link(root, [shape.rows]);
        match self.demand {
            Demand::Outputs(wanted) if shape.is_in_order && shape.columns.len() == wanted.len() => {
                let outputs = shape.columns.iter().zip(wanted).filter(|(_, is_wanted)| **is_wanted);
                self.graph.link(root, outputs.map(|(column, _)| column.node));
            }
            Demand::Outputs(_) => self.graph.link(root, shape.whole()),
            Demand::Everything => self.keep_ambiguous_ctes(),
        }
        let needed = self.graph.needed_by(root);
        let used = self.tables.into_iter().filter(|(_, shape)| needed.has(shape.rows));
        let uses = used.map(|(mut table, shape)| {
            let guesses = self.guesses.get(&shape.rows).into_iter().flatten();
            self.findings.is_incomplete |= guesses.clone().any(|it| needed.has(it.node));
            let read = shape.columns.iter().chain(guesses).filter(|it| needed.has(it.node));
            table.columns.extend(read.filter_map(|column| column.name));
            table
        });
        Some(uses.collect())
    }

    /// A CTE that shares its name with another, or with a table, counts as used. Servers differ in
    /// which of them such a name means.
    fn keep_ambiguous_ctes(&mut self) {
        let tables = self.outline.tables.iter().filter(|_| !self.all_ctes.is_empty());
        let names = self.all_ctes.iter().map(|(name, _)| *name).chain(tables.map(|it| &*it.name));
        let mut counts = BTreeMap::<_, usize>::new();
        names.for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
        let is_shared =
            |name: &str| !name.is_ascii() || counts.get(&name.to_lowercase()) != Some(&1);
        let shared = self.all_ctes.iter().filter(|(name, _)| is_shared(name));
        self.graph.link(self.root, shared.map(|(_, whole)| *whole));
    }

    /// Adds one mention of a table. `relation` is `None` if the catalog does not have it.
    pub fn add_table(
        &mut self,
        name: &'a TableName,
        is_only: bool,
        relation: Option<&'a Relation>,
    ) -> Shape<'a> {
        let rows = self.graph.add();
        let shape = relation.map_or_else(
            || Shape::unknown(rows),
            |relation| {
                let columns = relation.definition.columns.iter().map(|it| Column {
                    is_in_star: it.is_in_star,
                    ..Column::new(Some(&it.name), self.graph.add())
                });
                Shape { columns: columns.collect(), rows, is_in_order: true }
            },
        );
        self.tables.push((TableUse { name, is_only, columns: BTreeSet::new() }, shape.clone()));
        shape
    }
}
