//! Walks the parsed query, to refuse anything that writes or locks and to collect its tables.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use dq_api::TableName;
use sqlparser::ast::{
    Cte, Ident, ObjectName, Query, Select, Statement, TableAlias, TableFactor, Visit, Visitor,
};

use super::Objection;
use super::parse::offset;
use super::shape::ONLY_READS;

/// Where a CTE hides a table of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CteScope {
    /// In the whole of its query, including the other CTEs, and in any letter case.
    WholeQuery,
    /// After its definition, or in it if recursive. Letter case may matter to the server.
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
    let mut walk = Walk { scope, ctes: HashMap::new(), reading: Reading::default() };
    match query.visit(&mut walk) {
        ControlFlow::Continue(()) => Ok(walk.reading),
        ControlFlow::Break(message) => Err(Objection::unsafe_at(0, message, ONLY_READS)),
    }
}

struct Walk {
    scope: CteScope,
    /// For each name, the offsets from which the enclosing CTEs of that name are in scope.
    ctes: HashMap<String, Vec<usize>>,
    reading: Reading,
}

type Flow = ControlFlow<&'static str>;

fn refuse_if(found: bool, message: &'static str) -> Flow {
    if found { Flow::Break(message) } else { Flow::Continue(()) }
}

fn ctes_of(query: &Query) -> impl Iterator<Item = (&Cte, bool)> {
    query.with.iter().flat_map(|with| with.cte_tables.iter().map(|cte| (cte, with.recursive)))
}

impl Walk {
    fn ctes_named(&mut self, name: &Ident) -> &mut Vec<usize> {
        let key = match self.scope {
            CteScope::WholeQuery => name.value.to_ascii_lowercase(),
            CteScope::Onward => name.value.clone(),
        };
        self.ctes.entry(key).or_default()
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
        for (cte, recursive) in ctes_of(query) {
            let from = match self.scope {
                CteScope::WholeQuery => 0,
                CteScope::Onward if recursive => offset(cte.alias.name.span),
                CteScope::Onward => offset(cte.closing_paren_token.0.span),
            };
            self.ctes_named(&cte.alias.name).push(from);
            self.add_alias(&cte.alias);
        }
        refuse_if(!query.locks.is_empty(), "the query locks rows")
    }

    fn post_visit_query(&mut self, query: &Query) -> Flow {
        for (cte, _) in ctes_of(query) {
            self.ctes_named(&cte.alias.name).pop();
        }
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
        if schema.is_some() || self.ctes_named(name).iter().all(|from| at < *from) {
            let schema = schema.map(|schema| schema.value.clone());
            self.reading.tables.push((TableName { schema, name: name.value.clone() }, at));
        }
        Flow::Continue(())
    }
}
