//! Resolves a FROM clause, and adds its items to the innermost scope.

use std::ops::Range;

use super::graph::Node;
use super::resolver::{Demand, Resolver};
use super::scope::{Column, Item, Match, Shape, compare, named, star_is_in_order, star_of};
use crate::sql::outline::{Expression, FromItem, Join, Source};

/// An expression in a FROM clause, and the items that it certainly sees. It is resolved once all
/// items are known, because some databases let it see later ones too.
type Condition<'a> = (&'a Expression, Range<usize>);

impl<'a> Resolver<'a, '_> {
    /// `rows` is the node of the SELECT's rows.
    pub fn add_from_clause(&mut self, from: &'a [FromItem], rows: Node) -> Option<()> {
        let mut conditions = Vec::new();
        self.add_items(from, rows, &mut conditions)?;
        for (condition, visible) in conditions {
            self.scopes.last_mut()?.visible = visible;
            self.expression(condition, rows)?;
        }
        self.scopes.last_mut()?.visible = 0..self.item_count();
        Some(())
    }

    fn item_count(&self) -> usize {
        self.scopes.last().map_or(0, |scope| scope.items.len())
    }

    fn add_items(
        &mut self,
        from: &'a [FromItem],
        rows: Node,
        conditions: &mut Vec<Condition<'a>>,
    ) -> Option<()> {
        let is_left_deep = !from.iter().any(|item| item.join.may_nest);
        let mut left = self.item_count();
        for item in from {
            let right = self.item_count();
            if item.join.follows_comma && !self.outline.rules.comma_is_join {
                left = right;
            }
            self.add_item(item, rows, conditions)?;
            self.join_by_name(&item.join, left, right, rows)?;
            conditions.push((&item.arguments, 0..right));
            let visible = if is_left_deep { left..self.item_count() } else { 0..0 };
            conditions.push((&item.join.condition, visible));
        }
        Some(())
    }

    fn add_item(
        &mut self,
        item: &'a FromItem,
        rows: Node,
        conditions: &mut Vec<Condition<'a>>,
    ) -> Option<()> {
        let (first, mut schema, mut is_stored) = (self.item_count(), None, false);
        let mut has_unseen_columns = false;
        let shape = match &item.source {
            Source::Function => Shape::unknown(self.graph.add()),
            Source::Cte(name) => match self.find_cte(name)? {
                Some(position) => self.use_cte(position, rows)?,
                None => Shape::unknown(self.graph.add()),
            },
            Source::Table { name, is_only, has_arguments } => {
                // The guard reports a name as a table if servers differ in whether it means a CTE.
                let cte = self.find_cte(&name.name)?.filter(|_| name.schema.is_none());
                match (self.known.get(name), cte) {
                    (None, Some(position)) => self.use_cte(position, rows)?,
                    (None, None) if *has_arguments => Shape::unknown(self.graph.add()),
                    (relation, cte) => {
                        self.findings.is_incomplete |= cte.is_some();
                        schema = relation.map_or(name, |it| &it.definition.name).schema.as_deref();
                        is_stored = true;
                        has_unseen_columns =
                            relation.is_some_and(|it| it.definition.has_unseen_columns);
                        self.add_table(name, *is_only, relation)
                    }
                }
            }
            Source::Subquery { query, is_lateral: true } => {
                self.scopes.last_mut()?.visible = 0..first;
                self.query(query, Vec::new())?.without_repeated_names()
            }
            Source::Subquery { query, is_lateral: false } => {
                let siblings = std::mem::take(self.scopes.last_mut()?);
                let shape = self.query(query, Vec::new())?;
                *self.scopes.last_mut()? = siblings;
                shape.without_repeated_names()
            }
            Source::Nested(items) => {
                self.add_items(items, rows, conditions)?;
                if item.alias.is_none() {
                    return Some(());
                }
                let position = self.item_count();
                let inner = &mut self.scopes.last_mut()?.items[first..];
                let (columns, is_in_order) = (star_of(inner).collect(), star_is_in_order(inner));
                inner.iter_mut().for_each(|it| it.hidden_by = it.hidden_by.or(Some(position)));
                Shape { columns, rows: self.graph.add(), is_in_order }
            }
        };
        self.findings.spend_adding(&shape.columns)?;
        self.graph.link(rows, [shape.rows]);
        let (alias, shape) = (item.alias.as_deref(), shape.renamed(&item.columns, &mut self.graph));
        self.scopes.last_mut()?.items.push(Item {
            alias,
            schema,
            shape,
            is_stored,
            has_unseen_columns,
            hidden_by: None,
        });
        Some(())
    }

    fn find_cte(&mut self, name: &str) -> Option<Option<usize>> {
        self.findings.spend_comparing(&[name], self.ctes.len())?;
        let is_named = |other| compare(self.outline.rules, name, other) == Match::Yes;
        Some(self.ctes.iter().rposition(|cte| cte.is_visible && is_named(cte.name)))
    }

    fn use_cte(&mut self, position: usize, rows: Node) -> Option<Shape<'a>> {
        let cte = &mut self.ctes[position];
        cte.is_used_early |= cte.outer_references.is_none();
        let (shape, references) = (cte.shape.clone(), cte.outer_references.clone());
        if matches!(self.demand, Demand::Everything) {
            self.graph.link(self.root, [shape.rows]);
        }
        let siblings = std::mem::take(self.scopes.last_mut()?);
        references.into_iter().flatten().try_for_each(|it| self.reference(it, rows))?;
        *self.scopes.last_mut()? = siblings;
        Some(shape)
    }

    /// Reads the columns that USING or NATURAL compares. `left` and `right` are the positions at
    /// which the join's two sides start.
    fn join_by_name(
        &mut self,
        join: &'a Join,
        left: usize,
        right: usize,
        rows: Node,
    ) -> Option<()> {
        if join.using.is_empty() && !join.is_natural {
            return Some(());
        }
        let (rules, items) = (self.outline.rules, &mut self.scopes.last_mut()?.items);
        // MariaDB lets a join by name compare a column that the account can neither see nor select.
        for item in items[left..].iter().filter(|item| item.has_unseen_columns) {
            self.findings.is_incomplete |= join.is_natural;
            for name in &join.using {
                self.findings.spend_comparing(&[name], item.shape.columns.len())?;
                if named(&item.shape.columns, rules, name).next().is_none() {
                    let guess = Column::new(Some(name), self.graph.add());
                    self.guesses.entry(item.shape.rows).or_default().push(guess);
                    self.graph.link(rows, [guess.node]);
                }
            }
        }
        let (left, right) = items[left..].split_at_mut(right - left);
        let shown = |item: &&mut Item| item.hidden_by.is_none();
        let left: Vec<_> = left.iter_mut().filter(shown).flat_map(|it| &it.shape.columns).collect();
        let mut merged = Vec::new();
        for column in right.iter_mut().filter(shown).flat_map(|it| &mut it.shape.columns) {
            self.findings.spend_comparing(column.name.as_slice(), join.using.len())?;
            let is_listed = |name: &String| column.matches(rules, Some(name)) != Match::No;
            if !(join.is_natural && column.is_in_star || join.using.iter().any(is_listed)) {
                continue;
            }
            self.findings.spend_comparing(column.name.as_slice(), left.len())?;
            for other in left.iter().filter(|it| it.is_in_star || !join.is_natural) {
                let matched = other.matches(rules, column.name);
                if matched != Match::No {
                    self.graph.link(rows, [column.node]);
                    self.graph.link(rows, join.is_natural.then_some(other.node));
                }
                column.is_merged |= matched == Match::Yes;
            }
            merged.push(*column);
        }
        for name in &join.using {
            self.findings.spend_comparing(&[name], left.len())?;
            let listed = left.iter().filter(|it| it.matches(rules, Some(name)) != Match::No);
            self.graph.link(rows, listed.map(|column| column.node));
        }
        if let Some(alias) = &join.using_alias {
            let shape = Shape { columns: merged, rows, is_in_order: true };
            items.push(Item {
                alias: Some(alias),
                schema: None,
                shape,
                is_stored: false,
                has_unseen_columns: false,
                hidden_by: None,
            });
        }
        Some(())
    }
}
