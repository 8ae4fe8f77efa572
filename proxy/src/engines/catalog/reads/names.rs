//! Finds the columns that the names in an expression refer to, from the innermost scope outwards.

use super::graph::Node;
use super::resolver::Resolver;
use super::scope::{Column, Match, Shape, named};
use crate::sql::outline::{Expression, Reference};

/// The result of a search through the scopes.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nowhere,
    Possibly,
    InScope(usize),
}

impl<'a> Resolver<'a, '_> {
    /// Makes `node` depend on all that `expression` reads.
    pub fn expression(&mut self, expression: &'a Expression, node: Node) -> Option<()> {
        expression.references.iter().try_for_each(|it| self.reference(it, node))?;
        for subquery in &expression.subqueries {
            let shape = self.query(subquery, Vec::new())?;
            self.graph.link(node, shape.whole());
        }
        Some(())
    }

    pub fn reference(&mut self, reference: &'a Reference, node: Node) -> Option<()> {
        let found = match reference {
            Reference::Column(path) => self.column_or_row(path, node)?,
            Reference::Row(table) => {
                let (shape, found) = self.row(table)?;
                self.graph.link(node, shape.whole());
                found
            }
        };
        if let Some((outer_scopes, references)) = self.open_ctes.last_mut()
            && !matches!(found, Found::InScope(depth) if depth >= *outer_scopes)
        {
            references.insert(reference);
        }
        Some(())
    }

    /// The columns of `table.*`.
    pub fn star(&mut self, table: &'a [String]) -> Option<Shape<'a>> {
        self.row(table).map(|(shape, _)| shape)
    }

    fn row(&mut self, table: &'a [String]) -> Option<(Shape<'a>, Found)> {
        let (mut shape, found) = self.items_named(table)?;
        if found == Found::Nowhere {
            // It can only be the fields of a column.
            shape = Shape::unknown(shape.rows);
            self.findings.is_incomplete |= self.column(table, shape.rows)? == Found::Nowhere;
        }
        Some((shape, found))
    }

    fn items_named(&mut self, table: &[String]) -> Option<(Shape<'a>, Found)> {
        let mut shape = Shape { columns: Vec::new(), rows: self.graph.add(), is_in_order: true };
        let mut found = Found::Nowhere;
        for (depth, scope) in self.scopes.iter().enumerate().rev() {
            self.findings.spend_comparing(table, scope.items.len())?;
            for (item, matched) in scope.candidates(self.outline.rules, table) {
                self.findings.spend(item.shape.columns.len())?;
                shape.is_in_order = found == Found::Nowhere && item.shape.is_in_order;
                shape.columns.extend(item.shape.star());
                if matched == Match::Yes {
                    found = Found::InScope(depth);
                } else if found == Found::Nowhere {
                    found = Found::Possibly;
                }
            }
            if found == Found::InScope(depth) {
                break;
            }
        }
        Some((shape, found))
    }

    fn column_or_row(&mut self, path: &'a [String], node: Node) -> Option<Found> {
        let found = self.column(path, node)?;
        let Some((name, table)) = path.split_last() else { return Some(found) };
        if matches!(found, Found::InScope(_)) {
            return Some(found);
        }
        let whole_row = match table {
            [] if self.outline.rules.has_row_values => Some(path),
            [_, ..] if self.outline.row_functions.contains(name) => Some(table),
            _ => None,
        };
        if let Some(table) = whole_row
            && let (shape, found) = self.items_named(table)?
            && found != Found::Nowhere
        {
            self.graph.link(node, shape.whole());
            return Some(found);
        }
        if found == Found::Nowhere {
            self.findings.unknown_words.insert(name);
            if !table.is_empty() {
                self.missing_column(table, name, node)?;
            }
        }
        Some(found)
    }

    /// Handles `table.name` where no such table is known to have such a column.
    fn missing_column(&mut self, table: &'a [String], name: &'a str, node: Node) -> Option<()> {
        let rules = self.outline.rules;
        let mut items = self.scopes.iter().rev().flat_map(|scope| scope.candidates(rules, table));
        match items.next() {
            // The database may not show the role all of a table's columns.
            Some((item, _)) if item.is_stored => {
                let guess = Column::new(Some(name), self.graph.add());
                self.guesses.entry(item.shape.rows).or_default().push(guess);
                self.graph.link(node, [guess.node]);
            }
            Some((item, _)) => self.graph.link(node, item.shape.whole()),
            None => {
                // It can only be a field of a column.
                drop(items);
                let mut is_field = false;
                for length in 1..=table.len() {
                    is_field |= self.column(&table[..length], node)? != Found::Nowhere;
                }
                self.findings.is_incomplete |= !is_field;
            }
        }
        Some(())
    }

    fn column(&mut self, path: &'a [String], node: Node) -> Option<Found> {
        let (rules, mut found) = (self.outline.rules, Found::Nowhere);
        let Some((name, table)) = path.split_last() else { return Some(found) };
        for (depth, scope) in self.scopes.iter().enumerate().rev() {
            self.findings.spend_comparing(path, scope.items.len() + scope.outputs.len())?;
            let mut matches = Vec::new();
            for (item, item_match) in scope.candidates(rules, table) {
                self.findings.spend_comparing(&[name], item.shape.columns.len())?;
                let all = item.shape.columns.iter();
                let all = all
                    .map(|it| (it, item.is_stored, it.matches(rules, Some(name)).min(item_match)));
                matches.extend(all.filter(|(.., matched)| *matched != Match::No));
            }
            let is_certain = matches.iter().any(|(.., matched)| *matched == Match::Yes);
            matches.retain(|(.., matched)| !is_certain || *matched == Match::Yes);
            for (column, is_stored, _) in matches {
                if is_stored && column.name.is_none() {
                    let guess = Column::new(Some(name), self.graph.add());
                    self.guesses.entry(column.node).or_default().push(guess);
                    self.graph.link(node, [guess.node]);
                }
                self.graph.link(node, [column.node]);
                found = Found::Possibly;
            }
            for output in named(&scope.outputs, rules, name).filter(|_| table.is_empty()) {
                self.graph.link(node, [output]);
                found = Found::Possibly;
            }
            if is_certain {
                return Some(Found::InScope(depth));
            }
            if table.is_empty() {
                self.findings.spend_comparing(&[name], scope.aliases.len())?;
                self.graph.link(node, named(&scope.aliases, rules, name));
            }
        }
        Some(found)
    }
}
