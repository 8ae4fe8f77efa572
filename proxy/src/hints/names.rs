//! Suggests the nearest names among those that the role may read.

use std::collections::BTreeSet;

use dq_api::TableName;
use dq_api::schema::Table;
use dq_api::text::nearest;

use super::aliases::{self, MAX_NAMES};
use super::missing::{Missing, MissingKind};
use super::tokens::Tokens;

const MAX_SUGGESTIONS: usize = 3;
/// A longer list of columns is left to `dq schema`.
const LISTED_BYTES: usize = 400;

pub struct Scope<'a> {
    visible: &'a [Table],
    /// The visible tables that the query names.
    named: Vec<&'a Table>,
}

impl<'a> Scope<'a> {
    pub fn new(visible: &'a [Table], named: &BTreeSet<TableName>) -> Self {
        let is_named =
            |table: &&Table| named.iter().take(MAX_NAMES).any(|name| name.may_be(&table.full_name));
        Self { visible, named: visible.iter().filter(is_named).take(MAX_NAMES).collect() }
    }

    pub fn suggest(&self, missing: &Missing, tokens: &Tokens<'_>) -> Option<String> {
        match missing.kind {
            MissingKind::Table => {
                let own = aliases::defined(tokens, "@ as (", 0).filter(|name| !missing.is(name));
                did_you_mean(nearest(&missing.name, own))
                    .or_else(|| suggest_tables(&missing.name, self.visible))
            }
            MissingKind::AmbiguousColumn => did_you_mean(self.spellings(missing, tokens)),
            MissingKind::Column => self.suggest_column(missing, tokens),
        }
    }

    /// Lists the readable columns of a table that the role may read only in part, as after `SELECT *`.
    pub fn readable(&self, refusal: &str) -> Option<String> {
        let words: Vec<_> = refusal.split([' ', '.', '\'', '"', '`']).collect();
        let table =
            self.named.iter().find(|table| words.contains(&table.full_name.name.as_str()))?;
        Some(format!("name only columns that this role may read; {}", columns_of(&[table])?))
    }

    fn suggest_column(&self, missing: &Missing, tokens: &Tokens<'_>) -> Option<String> {
        let meant = missing.qualifier.as_deref().map(|alias| self.known_as(alias, tokens));
        let tables = meant.as_deref().filter(|tables| !tables.is_empty()).unwrap_or(&self.named);
        let in_query = self.spellings(missing, tokens);
        let is_there = tables.iter().any(|table| column_of(table, missing).is_some());
        if !is_there && let Some(hint) = missing.hint_from_text(tokens) {
            return Some(hint);
        }
        if !in_query.is_empty() && (!is_there || self.has_wrong_qualifier(missing, tokens)) {
            return did_you_mean(in_query);
        }
        let own = aliases::defined(tokens, "as @", 1).filter(|name| !missing.is(name));
        let columns = tables.iter().flat_map(|table| &table.columns);
        let near = nearest(&missing.name, columns.map(|column| column.name.as_str()).chain(own));
        // The column exists with exactly this spelling, so it is only out of scope.
        if is_there && near.contains(&missing.name.as_str()) {
            let column = in_query.join(" or ");
            return Some(format!("{column} is out of reach here: check aliases and subqueries"));
        }
        did_you_mean(near).or_else(|| self.elsewhere(missing)).or_else(|| columns_of(tables))
    }

    /// The column in each of the query's tables that has it, as this query must write it.
    fn spellings(&self, missing: &Missing, tokens: &Tokens<'_>) -> Vec<String> {
        let holders =
            self.named.iter().filter_map(|table| Some((table, column_of(table, missing)?)));
        let spelled = holders.flat_map(|(table, column)| {
            aliases::of(table, tokens).into_iter().map(move |alias| format!("{alias}.{column}"))
        });
        spelled.take(MAX_SUGGESTIONS).collect()
    }

    fn elsewhere(&self, missing: &Missing) -> Option<String> {
        let spell = |table: &Table| Some(format!("{}.{}", table.name, column_of(table, missing)?));
        let found: Vec<_> = self.visible.iter().filter_map(spell).take(MAX_SUGGESTIONS).collect();
        (!found.is_empty())
            .then(|| format!("no table in the query has it; see {}", found.join(", ")))
    }

    /// Whether the qualifier is made up, or is the name of a table that the query has given an alias.
    fn has_wrong_qualifier(&self, missing: &Missing, tokens: &Tokens<'_>) -> bool {
        missing.qualifier.as_deref().is_some_and(|qualifier| {
            let is_table = |table: &&Table| table.full_name.name.eq_ignore_ascii_case(qualifier);
            let is_renamed = |table: &Table| aliases::of(table, tokens) != [table.name.as_str()];
            !aliases::is_introduced(qualifier, tokens)
                || self.named.iter().copied().filter(is_table).any(is_renamed)
        })
    }

    /// The tables that go by `alias` in the query.
    fn known_as(&self, alias: &str, tokens: &Tokens<'_>) -> Vec<&'a Table> {
        let is_meant = |table: &&Table| {
            let mut names = aliases::of(table, tokens).into_iter().chain([&*table.full_name.name]);
            names.any(|name| name.trim_matches(['"', '`']).eq_ignore_ascii_case(alias))
        };
        self.named.iter().copied().filter(is_meant).collect()
    }
}

fn column_of<'a>(table: &'a Table, missing: &Missing) -> Option<&'a str> {
    let mut names = table.columns.iter().map(|column| column.name.as_str());
    names.find(|name| missing.is(name.trim_matches(['"', '`'])))
}

/// Suggests the tables whose names are nearest to `typed`, in any schema, as a query must spell them.
pub fn suggest_tables(typed: &str, visible: &[Table]) -> Option<String> {
    let near = nearest(typed, visible.iter().map(|table| table.full_name.name.as_str()));
    let found = visible.iter().filter(|table| near.contains(&table.full_name.name.as_str()));
    did_you_mean(found.map(|table| table.name.as_str()).take(MAX_SUGGESTIONS).collect())
}

fn did_you_mean(names: Vec<impl AsRef<str>>) -> Option<String> {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    (!names.is_empty()).then(|| format!("did you mean {}?", names.join(" or ")))
}

fn columns_of(tables: &[&Table]) -> Option<String> {
    let list = |table: &&Table| {
        let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
        format!("{} has {}", table.name, names.join(", "))
    };
    let listed = tables.iter().map(list).collect::<Vec<_>>().join("; ");
    let first = tables.first()?;
    Some(if listed.len() <= LISTED_BYTES {
        listed
    } else {
        format!("`dq schema {}` lists a table's columns", first.name)
    })
}
