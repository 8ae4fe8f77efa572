//! The nearest names among those that the role may read.

use std::collections::BTreeSet;

use dq_api::TableName;
use dq_api::schema::{Table, TableColumn};
use dq_api::text::{nearest, prefix};

use super::missing::{Kind, Missing};
use super::tokens::Tokens;

const MOST_SUGGESTIONS: usize = 3;
/// A longer list of columns is left to `dq schema`.
const LISTED_BYTES: usize = 400;
/// How many of a query's tables and aliases are looked at, since a huge query has thousands.
const MOST_NAMES: usize = 100;
const LONGEST_NAME: usize = 128;

pub struct Scope<'a> {
    visible: &'a [Table],
    /// Those that the query names.
    named: Vec<&'a Table>,
}

impl<'a> Scope<'a> {
    pub fn new(visible: &'a [Table], named: &BTreeSet<TableName>) -> Self {
        let is_named = |table: &&Table| {
            named.iter().take(MOST_NAMES).any(|name| name.may_be(&table.full_name))
        };
        Self { visible, named: visible.iter().filter(is_named).collect() }
    }

    pub fn suggest(&self, missing: &Missing, tokens: &Tokens<'_>) -> Option<String> {
        match missing.kind {
            Kind::Table => {
                let own = defined_names(tokens, "@ as (", 0).filter(|name| !missing.is(name));
                did_you_mean(nearest(&missing.name, own))
                    .or_else(|| did_you_mean(nearest_tables(&missing.name, self.visible)))
            }
            Kind::Column => self.suggest_column(missing, tokens),
        }
    }

    /// For a table that the role may read only in part, such as by `SELECT *`.
    pub fn readable(&self, refusal: &str) -> Option<String> {
        let words: Vec<_> = refusal.split([' ', '.', '\'', '"', '`']).collect();
        let table =
            self.named.iter().find(|table| words.contains(&table.full_name.name.as_str()))?;
        Some(format!("name only columns that this role may read; {}", columns_of(&[table])?))
    }

    fn suggest_column(&self, missing: &Missing, tokens: &Tokens<'_>) -> Option<String> {
        let qualified = missing.qualifier.as_deref().map(|alias| self.known_as(alias, tokens));
        let meant = qualified.filter(|tables| !tables.is_empty());
        let tables = meant.as_deref().unwrap_or(&self.named);
        let is_it = |column: &TableColumn| missing.is(column.name.trim_matches(['"', '`']));
        let holders = |among: &mut dyn Iterator<Item = &'a Table>| -> Vec<String> {
            let found = among.filter_map(|table| {
                Some(format!("{}.{}", table.name, table.columns.iter().find(|c| is_it(c))?.name))
            });
            found.take(MOST_SUGGESTIONS).collect()
        };
        let columns = || tables.iter().flat_map(|table| &table.columns);
        if !columns().any(is_it) {
            if let Some(hint) = missing.hint_from_text(tokens) {
                return Some(hint);
            }
            if let Some(hint) = did_you_mean(holders(&mut self.named.iter().copied())) {
                return Some(hint);
            }
        }
        let aliases = defined_names(tokens, "as @", 1).filter(|name| !missing.is(name));
        let names = columns().map(|column| column.name.as_str()).chain(aliases);
        let near = nearest(&missing.name, names);
        // Spelled just as it was typed, the column is right and only out of reach.
        if near.iter().any(|name| *name == missing.name) {
            let holders = holders(&mut self.named.iter().copied()).join(" or ");
            return Some(format!("{holders} is out of reach here: check aliases and subqueries"));
        }
        let elsewhere = holders(&mut self.visible.iter());
        did_you_mean(near).or_else(|| match (columns_of(tables), elsewhere.first()) {
            (_, Some(_)) => {
                Some(format!("no table in the query has it; see {}", elsewhere.join(", ")))
            }
            (listed, None) => listed,
        })
    }

    /// The tables that go by `alias` in the query.
    fn known_as(&self, alias: &str, tokens: &Tokens<'_>) -> Vec<&'a Table> {
        let runs = tokens.runs("@ @").chain(tokens.runs("@ as @"));
        let aliased = runs.filter_map(|run| {
            run.last()?.unquoted().eq_ignore_ascii_case(alias).then_some(run.first()?.unquoted())
        });
        let names: Vec<_> = aliased.take(MOST_NAMES).chain([alias]).collect();
        let is_meant = |table: &&Table| {
            names.iter().any(|name| name.eq_ignore_ascii_case(&table.full_name.name))
        };
        self.named.iter().copied().filter(is_meant).collect()
    }
}

/// As a query must spell them. The schema that `typed` was in counts for nothing.
pub fn nearest_tables<'a>(typed: &str, visible: &'a [Table]) -> Vec<&'a str> {
    let near = nearest(typed, visible.iter().map(|table| table.full_name.name.as_str()));
    let found = visible.iter().filter(|table| near.contains(&table.full_name.name.as_str()));
    found.map(|table| table.name.as_str()).take(MOST_SUGGESTIONS).collect()
}

pub fn did_you_mean(names: Vec<impl AsRef<str>>) -> Option<String> {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    (!names.is_empty()).then(|| format!("did you mean {}?", names.join(" or ")))
}

/// The query's own names: the token at `index` of each run of `patterns`.
fn defined_names<'a>(
    tokens: &'a Tokens<'a>,
    patterns: &'a str,
    index: usize,
) -> impl Iterator<Item = &'a str> {
    let names = tokens.runs(patterns).filter_map(move |run| run.get(index));
    names.map(|token| prefix(token.text, LONGEST_NAME)).take(MOST_NAMES)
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
