//! The tables and columns that a name can refer to at one place in a statement.

use std::collections::HashSet;
use std::ops::Range;

use super::graph::{Graph, Node};
use crate::sql::may_be_same;
use crate::sql::outline::NameRules;

/// Whether a name refers to something. Only `Yes` ends the search for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// `None` stands for one or more columns whose names dq does not know.
    pub name: Option<&'a str>,
    pub node: Node,
    pub is_in_star: bool,
    /// A join has merged it with a column on its left, so a bare `*` leaves it out.
    pub is_merged: bool,
}

/// The columns of a table or a subquery.
#[derive(Clone)]
pub struct Shape<'a> {
    pub columns: Vec<Column<'a>>,
    /// It depends on all that decides which rows there are, and on their order.
    pub rows: Node,
    /// The columns' number and positions are the same as in the database.
    pub is_in_order: bool,
}

/// A FROM item.
pub struct Item<'a> {
    pub alias: Option<&'a str>,
    pub schema: Option<&'a str>,
    pub shape: Shape<'a>,
    pub is_stored: bool,
    pub has_unseen_columns: bool,
    /// The position of the item that stands for this one, as `j` does in `(a JOIN b) j`.
    pub hidden_by: Option<usize>,
}

/// One SELECT.
#[derive(Default)]
pub struct Scope<'a> {
    pub items: Vec<Item<'a>>,
    /// The items that the current clause certainly sees. Dialects differ about the others.
    pub visible: Range<usize>,
    /// The output columns, which some clauses can name.
    pub outputs: Vec<Column<'a>>,
    /// The named output columns. Some databases look a name up here from any clause, if no table
    /// has it.
    pub aliases: Vec<Column<'a>>,
}

pub fn compare(rules: &NameRules, one: &str, other: &str) -> Match {
    if one == other || rules.ignores_case && one.eq_ignore_ascii_case(other) {
        Match::Yes
    } else if may_be_same(one, other) && !(one.is_ascii() && other.is_ascii()) {
        Match::Maybe
    } else {
        Match::No
    }
}

impl<'a> Column<'a> {
    pub fn new(name: Option<&'a str>, node: Node) -> Self {
        Self { name, node, is_in_star: true, is_merged: false }
    }

    pub fn matches(&self, rules: &NameRules, name: Option<&str>) -> Match {
        self.name.zip(name).map_or(Match::Maybe, |(own, name)| compare(rules, own, name))
    }
}

impl<'a> Shape<'a> {
    /// For a source whose columns are unknown.
    pub fn unknown(rows: Node) -> Self {
        Self { columns: vec![Column::new(None, rows)], rows, is_in_order: false }
    }

    pub fn star(&self) -> impl Iterator<Item = Column<'a>> {
        self.columns.iter().copied().filter(|column| column.is_in_star)
    }

    /// The nodes of the rows and of every column that `*` selects.
    pub fn whole(&self) -> impl Iterator<Item = Node> {
        self.star().map(|column| column.node).chain([self.rows])
    }

    /// Gives the first columns new names.
    pub fn renamed(mut self, names: &'a [String], graph: &mut Graph) -> Self {
        if names.is_empty() || self.is_in_order && names.len() <= self.columns.len() {
            self.columns.iter_mut().zip(names).for_each(|(it, name)| it.name = Some(name));
            return self;
        }
        let whole = graph.add_depending_on(self.whole());
        let names = names.iter().map(|name| Some(name.as_str())).chain([None]);
        let columns = names.map(|name| Column::new(name, whole)).collect();
        Self { columns, rows: self.rows, is_in_order: false }
    }

    /// Some databases make up a name for a subquery's column if an earlier one has its name.
    pub fn without_repeated_names(mut self) -> Self {
        let mut seen = HashSet::new();
        for column in &mut self.columns {
            column.name.take_if(|name| !seen.insert(name.to_ascii_lowercase()));
        }
        self
    }
}

impl<'a> Scope<'a> {
    /// The items that `qualifier` can name, or all that an unqualified name is looked up in.
    pub fn candidates(
        &self,
        rules: &NameRules,
        qualifier: &[String],
    ) -> impl Iterator<Item = (&Item<'a>, Match)> {
        // Whether the letter case of a table's name matters can depend on the server's settings.
        let same = |own: &str, written: &str| match own == written {
            true => Match::Yes,
            false => compare(rules, own, written).min(Match::Maybe),
        };
        let candidates = self.items.iter().enumerate().map(move |(position, item)| {
            let is_hidden = item.hidden_by.is_some_and(|other| self.visible.contains(&other));
            // A catalog's name is not compared, and two catalogs can have the same schemas.
            let is_certain = self.visible.contains(&position) && !is_hidden && qualifier.len() < 3;
            let mut parts = qualifier.iter().rev();
            let by_name = match parts.next() {
                None if is_hidden => Match::No,
                None => Match::Yes,
                Some(table) => item.alias.map_or(Match::No, |alias| same(alias, table)),
            };
            let by_schema = parts.next().map_or(Match::Yes, |written| {
                item.schema.map_or(Match::Maybe, |own| same(own, written))
            });
            (item, by_name.min(by_schema).min(if is_certain { Match::Yes } else { Match::Maybe }))
        });
        candidates.filter(|(_, found)| *found != Match::No)
    }
}

/// The nodes of the columns that certainly have this name.
pub fn named(columns: &[Column], rules: &NameRules, name: &str) -> impl Iterator<Item = Node> {
    let matching = columns.iter().filter(move |it| it.matches(rules, Some(name)) == Match::Yes);
    matching.map(|column| column.node)
}

/// What a bare `*` selects from `items`.
pub fn star_of<'a>(items: &[Item<'a>]) -> impl Iterator<Item = Column<'a>> {
    let shown = items.iter().filter(|item| item.hidden_by.is_none());
    shown.flat_map(|item| item.shape.star()).filter(|column| !column.is_merged)
}

/// Whether [`star_of`] gives the columns in the database's order. A join may move merged columns.
pub fn star_is_in_order(items: &[Item]) -> bool {
    let has_merged = |item: &Item| item.shape.columns.iter().any(|column| column.is_merged);
    items.iter().all(|item| item.shape.is_in_order && !has_merged(item))
}
