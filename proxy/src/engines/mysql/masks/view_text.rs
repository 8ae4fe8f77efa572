//! Finds where a view uses a column. It reads the definition as the server prints it: every name
//! is in backticks, columns have their table or alias, and `*` is spelled out. Any doubt counts as
//! a use.

use std::collections::BTreeSet;

use dq_api::TableName;

use super::names;
use crate::engines::mysql::guard::lexemes;
use crate::sql::{Kind, Lexeme};

/// With one of these, a value in the select list can also decide which rows come, or their order.
const SHAPES_ROWS: &[&str] = &["ORDER", "HAVING", "UNION", "EXCEPT", "INTERSECT"];

pub struct ViewText<'a> {
    lexemes: Vec<Lexeme<'a>>,
    /// Every name in it, in lower case.
    names: BTreeSet<String>,
    pub view: TableName,
}

#[derive(Debug, PartialEq)]
pub enum Use {
    /// Only in the view's columns at these positions, of which there may be none.
    InColumns(BTreeSet<usize>),
    /// In a way that any of the view's columns can tell of.
    Throughout,
}

impl<'a> ViewText<'a> {
    pub fn new(view: TableName, definition: &'a str) -> Self {
        let lexemes = lexemes(definition);
        let names = lexemes.iter().filter(|it| it.is_name());
        let names = names.map(|it| it.unquoted().to_lowercase()).collect();
        Self { lexemes, names, view }
    }

    /// Whether dq cannot tell what the view reads: its definition is hidden, or calls a stored function.
    pub fn is_opaque(&self) -> bool {
        let is_call = |[name, next]: &[Lexeme; 2]| name.kind == Kind::Name && next.is("(");
        self.lexemes.is_empty() || self.lexemes.array_windows().any(is_call)
    }

    pub fn has_limit(&self) -> bool {
        self.lexemes.iter().any(|it| it.is("LIMIT"))
    }

    pub fn may_use_index(&self, name: &str) -> bool {
        let is_hint = |run: &[Lexeme; 3]| run[0].is("INDEX") && is(&run[2], name);
        self.lexemes.array_windows().any(is_hint)
    }

    /// How the view uses `column` of `table`. Without a column, any mention of the table counts.
    pub fn use_of(&self, table: &TableName, column: Option<&str>) -> Use {
        let mut positions = BTreeSet::new();
        let mentions = self.mentions(table);
        if mentions.is_empty() {
            return Use::InColumns(positions);
        }
        let Some(column) = column else { return Use::Throughout };
        let mut position = self.lexemes.first().filter(|it| it.is("SELECT")).map(|_| 0);
        let mut depth = 0_usize;
        for (at, lexeme) in self.lexemes.iter().enumerate() {
            depth = (depth + usize::from(lexeme.is("("))).saturating_sub(lexeme.is(")").into());
            match position {
                _ if self.is_column(at, column, &mentions) => match position {
                    Some(position) => drop(positions.insert(position)),
                    None => return Use::Throughout,
                },
                _ if depth > 0 => {}
                Some(current) if lexeme.is(",") => position = Some(current + 1),
                _ if lexeme.is_any(SHAPES_ROWS) && !positions.is_empty() => return Use::Throughout,
                _ if lexeme.is("FROM") || lexeme.is_any(SHAPES_ROWS) => position = None,
                _ => {}
            }
        }
        Use::InColumns(positions)
    }

    /// The places of the table's name.
    fn mentions(&self, table: &TableName) -> Vec<usize> {
        if !self.names.contains(&table.name.to_lowercase()) {
            return Vec::new();
        }
        let is_it = |at: &usize| match &self.lexemes[..=*at] {
            [.., name] if !is(name, &table.name) => false,
            [.., database, dot, _] if dot.is(".") => is(database, names::database(table)),
            [.., before, _] if before.is("AS") => false,
            _ => self.view.schema == table.schema,
        };
        (0..self.lexemes.len()).filter(is_it).collect()
    }

    fn is_column(&self, at: usize, column: &str, mentions: &[usize]) -> bool {
        let [before @ .., lexeme] = &self.lexemes[..=at] else { return false };
        let follows = |words: &[&str]| before.last().is_some_and(|it| it.is_any(words));
        let is_any_column = lexeme.is("*") && follows(&["SELECT", "DISTINCT", ",", "."])
            || lexeme.is("NATURAL")
            || is(lexeme, "*")
            || is(lexeme, "_rowid");
        match before {
            _ if !is_any_column && !is(lexeme, column) => false,
            [.., qualifier, dot] if dot.is(".") => {
                mentions.iter().any(|mention| self.may_be_called(*mention, qualifier))
            }
            _ => !follows(&["AS"]),
        }
    }

    /// Whether `qualifier` can stand for the table whose name is at `mention`.
    fn may_be_called(&self, mention: usize, qualifier: &Lexeme) -> bool {
        let mut names = self.lexemes[mention..].iter().take(2);
        names.any(|it| is(it, &qualifier.unquoted()) || it.is_any(&["PARTITION", "FOR", "AS"]))
    }
}

fn is(lexeme: &Lexeme, name: &str) -> bool {
    lexeme.is_name() && lexeme.unquoted().to_lowercase() == name.to_lowercase()
}
