//! A statement, reduced to what decides which columns it reads: its scopes, its FROM items and the
//! names in its expressions. `engines/catalog/reads` resolves those names.
//!
//! The outline is made from lexemes, because some guards parse a statement without its
//! expressions. A word that may be a column counts as one, so a doubt never loses a read.

mod expression;
mod from;
mod query;
mod tokens;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dq_api::TableName;

use super::Lexeme;

/// Resolving and dropping an outline recurse, on a thread whose stack is small.
const MAX_DEPTH: usize = 64;

/// How a dialect finds the column that a name stands for.
#[derive(Debug)]
pub struct NameRules {
    /// The letter case of a column's name does not matter.
    pub ignores_case: bool,
    /// A table's name or alias, used as a value, is its whole row.
    pub has_row_values: bool,
    /// A comma in a FROM clause binds as tightly as JOIN.
    pub comma_is_join: bool,
    /// A CTE is expanded where it is used. It sees the tables there, and every CTE beside it.
    pub ctes_are_macros: bool,
    /// A name in HAVING can mean a column of an outer query, even if the query's own tables have it.
    pub having_skips_tables: bool,
    /// The words that may follow SELECT, besides ALL and DISTINCT.
    pub select_options: &'static [&'static str],
    /// The aggregates that decide which row of a group the other output columns come from.
    pub row_picking_aggregates: &'static [&'static str],
}

impl NameRules {
    pub const STANDARD: Self = Self {
        ignores_case: true,
        has_row_values: false,
        comma_is_join: false,
        ctes_are_macros: false,
        having_skips_tables: false,
        select_options: &[],
        row_picking_aggregates: &[],
    };
}

#[derive(Debug, Clone)]
pub struct Outline {
    pub rules: &'static NameRules,
    pub tables: BTreeSet<TableName>,
    /// `None` if the statement could not be outlined. It then counts as reading all of `tables`.
    pub query: Option<Arc<Query>>,
    /// The statement calls a function that may read tables which it does not name.
    pub calls_opaque_function: bool,
    /// The functions that `table.name` can call with the table's whole row.
    pub row_functions: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Query {
    pub ctes: Vec<Cte>,
    pub is_recursive: bool,
    /// The operands of UNION, INTERSECT and EXCEPT, or the only one.
    pub operands: Vec<Operand>,
    /// A set operator other than UNION ALL compares whole rows.
    pub compares_rows: bool,
    /// The terms of ORDER BY that are a bare name. An output column of that name takes precedence.
    pub order_names: Vec<Reference>,
    /// The rest of ORDER BY, and LIMIT.
    pub order: Expression,
}

#[derive(Debug)]
pub struct Cte {
    pub name: String,
    pub columns: Vec<String>,
    pub query: Query,
}

#[derive(Debug)]
pub enum Operand {
    Select(Select),
    Parenthesized(Query),
}

#[derive(Debug, Default)]
pub struct Select {
    pub outputs: Vec<Output>,
    pub from: Vec<FromItem>,
    /// Every output column affects which rows there are, as with DISTINCT.
    pub outputs_affect_rows: bool,
    /// WHERE, GROUP BY, WINDOW and DISTINCT ON.
    pub clauses: Expression,
    pub having: Expression,
}

/// An item of a select list.
#[derive(Debug)]
pub enum Output {
    /// `*`, or `table.*` with the parts before the star.
    Star(Vec<String>),
    /// One column. It has no name if the database makes one up.
    Column { name: Option<String>, value: Expression },
    /// An unknown number of columns, such as those of VALUES.
    Columns(Expression),
}

#[derive(Debug, Default)]
pub struct FromItem {
    pub source: Source,
    pub alias: Option<String>,
    /// The new names that the alias gives to the first columns.
    pub columns: Vec<String>,
    pub arguments: Expression,
    pub join: Join,
}

#[derive(Debug, Default)]
pub enum Source {
    /// `is_only` leaves out the table's partitions and children.
    Table {
        name: TableName,
        is_only: bool,
        has_arguments: bool,
    },
    Cte(String),
    Subquery {
        query: Query,
        is_lateral: bool,
    },
    /// Items in parentheses.
    Nested(Vec<FromItem>),
    #[default]
    Function,
}

/// How a FROM item is joined to those before it.
#[derive(Debug, Default)]
pub struct Join {
    pub follows_comma: bool,
    pub is_natural: bool,
    pub using: Vec<String>,
    /// The name in `USING (…) AS name`.
    pub using_alias: Option<String>,
    pub condition: Expression,
    /// Later joins may be nested in this one, as in `a JOIN b JOIN c ON … ON …`.
    pub may_nest: bool,
}

#[derive(Debug, Default)]
pub struct Expression {
    pub references: BTreeSet<Reference>,
    pub subqueries: Vec<Query>,
    /// The numbers in GROUP BY and ORDER BY, which can stand for output columns.
    pub positions: BTreeSet<usize>,
}

/// A dotted name, in parts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    Column(Vec<String>),
    /// The parts before `.*`.
    Row(Vec<String>),
}

impl Outline {
    /// `tables` are those that the guard found, each with the offset of a part of its name. `name_of`
    /// gives the name that a lexeme spells.
    pub fn read(
        lexemes: &[Lexeme],
        tables: &[(TableName, usize)],
        rules: &'static NameRules,
        name_of: &dyn Fn(&Lexeme) -> String,
    ) -> Self {
        let unplaced = tables.iter().map(|(table, at)| (*at, table)).collect();
        let mut reader = Reader { rules, name_of, unplaced, depth: 0 };
        let query = tokens::group(lexemes).and_then(|tokens| reader.query(&tokens));
        Self {
            rules,
            tables: tables.iter().map(|(table, _)| table.clone()).collect(),
            query: query.filter(|_| reader.unplaced.is_empty()).map(Arc::new),
            calls_opaque_function: false,
            row_functions: BTreeSet::new(),
        }
    }

    /// For a statement of which only some tables are known.
    pub fn opaque(tables: BTreeSet<TableName>) -> Self {
        let (rules, row_functions) = (&NameRules::STANDARD, BTreeSet::new());
        Self { rules, tables, query: None, calls_opaque_function: true, row_functions }
    }
}

/// Its methods return `None` for text that they do not understand.
struct Reader<'r> {
    rules: &'static NameRules,
    name_of: &'r dyn Fn(&Lexeme) -> String,
    /// The guard's tables that have no place in the outline yet, by their offset.
    unplaced: HashMap<usize, &'r TableName>,
    depth: usize,
}

impl Reader<'_> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let value = if self.depth <= MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        value
    }
}
