//! Resolves a query, and gives the columns of its result.

use std::collections::BTreeSet;

use super::graph::Node;
use super::resolver::{CteState, Demand, Resolver};
use super::scope::{Column, Scope, Shape, named, star_is_in_order, star_of};
use crate::sql::outline::{Expression, Operand, Output, Query, Reference, Select};

impl<'a> Resolver<'a, '_> {
    /// `orders` are the enclosing queries whose ORDER BY applies to this one, as in
    /// `(SELECT a FROM t) ORDER BY b`.
    pub fn query(&mut self, query: &'a Query, mut orders: Vec<&'a Query>) -> Option<Shape<'a>> {
        let outer_ctes = self.ctes.len();
        self.add_ctes(query)?;
        orders.push(query);
        let shape = match &query.operands[..] {
            [only] => self.operand(only, orders)?,
            _ => self.set_operation(query, &orders)?,
        };
        self.ctes.truncate(outer_ctes);
        Some(shape)
    }

    fn add_ctes(&mut self, query: &'a Query) -> Option<()> {
        let are_macros = self.outline.rules.ctes_are_macros;
        let (first, is_visible) = (self.ctes.len(), query.is_recursive || are_macros);
        for cte in &query.ctes {
            let shape = Shape::unknown(self.graph.add()).renamed(&cte.columns, &mut self.graph);
            let (name, outer_references) = (&cte.name, None);
            self.ctes.push(CteState {
                name,
                shape,
                is_visible,
                outer_references,
                is_used_early: false,
            });
        }
        for (cte, position) in query.ctes.iter().zip(first..) {
            let was_used_early = self.ctes[position].is_used_early;
            self.open_ctes.push((self.scopes.len(), BTreeSet::new()));
            let shape = self.query(&cte.query, Vec::new())?.without_repeated_names();
            let (_, mut outer_references) = self.open_ctes.pop()?;
            outer_references.retain(|_| are_macros);
            // An earlier CTE has used this one, in a place where these names were not looked up.
            self.findings.is_incomplete |= was_used_early && !outer_references.is_empty();
            let state = &mut self.ctes[position];
            self.graph.link(state.shape.rows, shape.whole());
            self.all_ctes.push((&cte.name, state.shape.rows));
            state.shape = shape.renamed(&cte.columns, &mut self.graph);
            (state.is_visible, state.outer_references) = (true, Some(outer_references));
        }
        Some(())
    }

    fn operand(&mut self, operand: &'a Operand, orders: Vec<&'a Query>) -> Option<Shape<'a>> {
        match operand {
            Operand::Select(select) => self.select(select, &orders),
            Operand::Parenthesized(query) => self.query(query, orders),
        }
    }

    fn set_operation(&mut self, query: &'a Query, orders: &[&'a Query]) -> Option<Shape<'a>> {
        let shapes = query.operands.iter().map(|operand| self.operand(operand, Vec::new()));
        let shapes: Vec<_> = shapes.collect::<Option<_>>()?;
        let first = &shapes.first()?.columns;
        let is_in_order = shapes.iter().all(|it| it.is_in_order && it.columns.len() == first.len());
        let columns = first.iter().map(|it| Column::new(it.name, self.graph.add())).collect();
        let result = Shape { columns, rows: self.graph.add(), is_in_order };
        for shape in &shapes {
            if query.compares_rows || !is_in_order {
                self.graph.link(result.rows, shape.whole());
            }
            self.graph.link(result.rows, [shape.rows]);
            for (column, part) in result.columns.iter().zip(&shape.columns) {
                self.graph.link(column.node, [part.node]);
            }
        }
        self.scopes.push(Scope { outputs: result.columns.clone(), ..Scope::default() });
        for order in orders {
            // Here some databases match a term with the output columns of any operand.
            if !(order.order_names.is_empty() && order.order.references.is_empty()) {
                self.graph.link(result.rows, result.whole());
            }
            self.order(order, &result)?;
        }
        self.scopes.pop();
        Some(result)
    }

    fn select(&mut self, select: &'a Select, orders: &[&'a Query]) -> Option<Shape<'a>> {
        let mut result = Shape { columns: Vec::new(), rows: self.graph.add(), is_in_order: true };
        let outputs: Vec<_> = select.outputs.iter().map(|it| (it, self.graph.add())).collect();
        let aliases = outputs.iter().filter_map(|&(output, node)| match output {
            Output::Column { name: Some(name), .. } => Some(Column::new(Some(name), node)),
            _ => None,
        });
        self.scopes.push(Scope { aliases: aliases.collect(), ..Scope::default() });
        self.add_from_clause(&select.from, result.rows)?;
        for (output, node) in outputs {
            self.add_output(output, node, &mut result)?;
        }
        if select.outputs_affect_rows || matches!(self.demand, Demand::Everything) {
            self.graph.link(result.rows, result.whole());
        }
        self.scopes.last_mut()?.outputs.clone_from(&result.columns);
        self.clause(&select.clauses, &result)?;
        orders.iter().try_for_each(|order| self.order(order, &result))?;
        if self.outline.rules.having_skips_tables {
            self.scopes.last_mut()?.visible = 0..0;
        }
        self.clause(&select.having, &result)?;
        self.scopes.pop();
        Some(result)
    }

    fn add_output(&mut self, output: &'a Output, node: Node, result: &mut Shape<'a>) -> Option<()> {
        let (name, value) = match output {
            Output::Column { name, value } => (name.as_deref(), value),
            Output::Columns(values) => {
                result.is_in_order = false;
                (None, values)
            }
            Output::Star(table) => {
                let (columns, is_in_order) = if table.is_empty() {
                    let items = &self.scopes.last()?.items;
                    (star_of(items).collect(), star_is_in_order(items))
                } else {
                    self.star(table).map(|shape| (shape.columns, shape.is_in_order))?
                };
                self.findings.spend(self.scopes.last()?.items.len())?;
                self.findings.spend_adding(&columns)?;
                let copy =
                    |it: Column<'a>| Column::new(it.name, self.graph.add_depending_on([it.node]));
                result.columns.extend(columns.into_iter().map(copy));
                result.is_in_order &= is_in_order;
                return Some(());
            }
        };
        result.columns.push(Column::new(name, node));
        self.expression(value, node)
    }

    fn order(&mut self, query: &'a Query, result: &Shape<'a>) -> Option<()> {
        for term in &query.order_names {
            let (Reference::Column(path) | Reference::Row(path)) = term;
            self.findings.spend_comparing(path, result.columns.len())?;
            let outputs = Vec::from_iter(named(&result.columns, self.outline.rules, path.first()?));
            if outputs.is_empty() {
                self.reference(term, result.rows)?;
            }
            self.graph.link(result.rows, outputs);
        }
        self.clause(&query.order, result)
    }

    /// Resolves a clause that affects the rows of `result`.
    fn clause(&mut self, clause: &'a Expression, result: &Shape<'a>) -> Option<()> {
        if result.is_in_order {
            let outputs =
                clause.positions.iter().filter_map(|it| result.columns.get(it.checked_sub(1)?));
            self.graph.link(result.rows, outputs.map(|column| column.node));
        } else if !clause.positions.is_empty() {
            self.graph.link(result.rows, result.whole());
        }
        self.expression(clause, result.rows)
    }
}
