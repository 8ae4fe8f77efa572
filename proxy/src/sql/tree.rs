//! Walks the parsed query, to refuse anything that writes or locks and to collect its tables.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use dq_api::TableName;
use sqlparser::ast::{
    Ident, ObjectName, Query, Select, Statement, TableAlias, TableFactor, Visit, Visitor,
};

use super::Objection;
use super::parse::offset;
use super::shape::ONLY_READS;

/// Where a CTE hides a table of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CteScope {
    /// In the whole of its query, including the other CTEs, and in any letter case.
    WholeQuery,
    /// After its definition, or in it if recursive, and only in the same letter case. It does not
    /// reach under another WITH clause, where servers differ in whether the name means the CTE or
    /// the table. Such a name is reported as a table, so that no real table goes unlogged.
    Onward,
}

#[derive(Debug, Default)]
pub struct Reading {
    /// Each table, with the offset at which it is named.
    pub tables: Vec<(TableName, usize)>,
    /// The offsets of the names of CTEs and derived tables. With a column list, such a name looks
    /// like a function call.
    pub aliases: HashSet<usize>,
}

pub fn read(query: &Query, scope: CteScope) -> Result<Reading, Objection> {
    let mut walk = Walk { scope, with_clauses: Vec::new(), reading: Reading::default() };
    match query.visit(&mut walk) {
        ControlFlow::Continue(()) => Ok(walk.reading),
        ControlFlow::Break(message) => Err(Objection::unsafe_at(0, message, ONLY_READS)),
    }
}

struct Walk {
    scope: CteScope,
    /// The enclosing WITH clauses, outermost first. Each maps the name of a CTE to the offset from
    /// which it is in scope.
    with_clauses: Vec<HashMap<String, usize>>,
    reading: Reading,
}

type Flow = ControlFlow<&'static str>;

fn refuse_if(found: bool, message: &'static str) -> Flow {
    if found { Flow::Break(message) } else { Flow::Continue(()) }
}

impl Walk {
    fn key(&self, name: &Ident) -> String {
        match self.scope {
            CteScope::WholeQuery => name.value.to_ascii_lowercase(),
            CteScope::Onward => name.value.clone(),
        }
    }

    fn is_cte(&self, name: &Ident) -> bool {
        let (key, at) = (self.key(name), offset(name.span));
        let defines = |ctes: &HashMap<_, usize>| ctes.get(&key).is_some_and(|from| *from <= at);
        match self.scope {
            CteScope::WholeQuery => self.with_clauses.iter().any(defines),
            CteScope::Onward => self.with_clauses.last().is_some_and(defines),
        }
    }

    fn add_alias(&mut self, alias: &TableAlias) {
        self.reading.aliases.insert(offset(alias.name.span));
    }
}

impl Visitor for Walk {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, _: &Statement) -> Flow {
        Flow::Break("the query holds a statement that writes")
    }

    fn pre_visit_select(&mut self, select: &Select) -> Flow {
        refuse_if(select.into.is_some(), "the query stores its result")
    }

    fn pre_visit_query(&mut self, query: &Query) -> Flow {
        if let Some(with) = &query.with {
            let mut ctes = HashMap::new();
            for cte in &with.cte_tables {
                let from = match self.scope {
                    CteScope::WholeQuery => 0,
                    CteScope::Onward if with.recursive => offset(cte.alias.name.span),
                    CteScope::Onward => offset(cte.closing_paren_token.0.span),
                };
                ctes.insert(self.key(&cte.alias.name), from);
                self.add_alias(&cte.alias);
            }
            self.with_clauses.push(ctes);
        }
        refuse_if(!query.locks.is_empty(), "the query locks rows")
    }

    fn post_visit_query(&mut self, query: &Query) -> Flow {
        self.with_clauses.pop_if(|_| query.with.is_some());
        Flow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Flow {
        if let TableFactor::Derived { alias: Some(alias), .. } = factor {
            self.add_alias(alias);
        }
        Flow::Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> Flow {
        let mut parts = relation.0.iter().rev().map_while(|part| part.as_ident());
        let Some(name) = parts.next() else { return Flow::Break("a table's name is computed") };
        let schema = parts.next();
        let at = offset(schema.unwrap_or(name).span);
        if schema.is_some() || !self.is_cte(name) {
            let schema = schema.map(|schema| schema.value.clone());
            self.reading
                .tables
                .push((TableName { catalog: None, schema, name: name.value.clone() }, at));
        }
        Flow::Continue(())
    }
}
