//! Picks the tables and terms that `dq schema` asked for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dq_api::schema::{SchemaRequest, Table};
use dq_api::text::shorten;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, TableName};

use super::notes::annotate;
use super::search::Search;
use super::terms::Terms;
use crate::config::{Notes, Term};
use crate::hints;

/// Each name or word is compared with every table, so their number and length are limited.
const MAX_WANTED: usize = 100;
const MAX_NAME_BYTES: usize = 256;
/// Each sample is a query of its own.
const MAX_SAMPLED: usize = 10;

/// Some of a catalog's tables. It shares them with the catalog, and copies only those with notes.
pub struct Listing {
    all: Arc<Vec<Table>>,
    annotated: HashMap<usize, Table>,
    chosen: Vec<usize>,
    pub terms: Terms,
    /// Counted only for a listing of all tables.
    pub tables_with_notes: Option<usize>,
    pub unlisted_catalogs: BTreeSet<String>,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TermDetail {
    Name,
    Whole,
}

pub struct Selection {
    names: Vec<TypedName>,
    search: Search,
}

/// A table's name as the caller typed it.
#[derive(Clone)]
pub struct TypedName {
    text: String,
    parsed: TableName,
}

impl Listing {
    pub(super) fn without_catalogs(self, unlisted_catalogs: BTreeSet<String>) -> Self {
        Self { unlisted_catalogs, ..self }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Table> {
        self.chosen.iter().filter_map(|index| self.annotated.get(index).or(self.all.get(*index)))
    }
}

impl Selection {
    pub fn of(request: &SchemaRequest) -> Result<Self, Error> {
        let words = request.search.iter().flat_map(|text| text.split_whitespace());
        if request.tables.len() + words.clone().count() > MAX_WANTED {
            let message = format!("at most {MAX_WANTED} tables or words can be asked for at once");
            return Err(ErrorCode::BadRequest.because(message));
        }
        if request.samples && !(1..=MAX_SAMPLED).contains(&request.tables.len()) {
            let hint = match request.tables.len() {
                0 => "name them: `dq schema TABLE --values`",
                _ => "split the tables among several calls",
            };
            return Err(ErrorCode::BadRequest
                .because(format!("values are shown for 1 to {MAX_SAMPLED} tables at a time"))
                .with_hint(hint));
        }
        let names = request.tables.iter().map(|it| TypedName::new(it)).collect();
        Ok(Self { names, search: Search::new(words) })
    }

    /// The names, without a schema, that the wanted tables can have. Empty if none was named.
    pub fn bare_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.names.iter().flat_map(TypedName::bare_names).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn is_named(&self, table: &Table) -> bool {
        self.names.iter().any(|name| name.matches(table))
    }

    /// How much of `term` is wanted. With named tables, the name is wanted only if the example also
    /// passes [`Self::wants_any`].
    pub fn term_detail(&self, term: &Term) -> Option<TermDetail> {
        let is_found = self.names.is_empty() && !self.search.is_empty();
        let sql = term.sql.as_deref().map(str::to_lowercase);
        let may_use =
            |name: &TypedName| sql.iter().any(|sql| sql.contains(&name.parsed.name.to_lowercase()));
        if !self.search.finds_term(term) {
            None
        } else if is_found || self.names.iter().any(|name| name.is_term(&term.name)) {
            Some(TermDetail::Whole)
        } else {
            (self.names.is_empty() || self.names.iter().any(may_use)).then_some(TermDetail::Name)
        }
    }

    pub fn wants_any(&self, tables: &BTreeSet<TableName>) -> bool {
        let is_named = |table| self.names.iter().any(|name| name.parsed.may_be(table));
        self.names.is_empty() || tables.iter().any(is_named)
    }

    /// Named tables come in the order in which they were named. Fails with a name that matches no
    /// table and no term.
    pub fn apply(
        &self,
        all: Arc<Vec<Table>>,
        notes: &Notes,
        terms: Terms,
    ) -> Result<Listing, TypedName> {
        let mut chosen = Vec::new();
        if self.names.is_empty() {
            chosen.extend(0..all.len());
        }
        for name in &self.names {
            let matches: Vec<_> =
                (0..all.len()).filter(|index| name.matches(&all[*index])).collect();
            if matches.is_empty() && !terms.visible.iter().any(|term| name.is_term(&term.name)) {
                return Err(name.clone());
            }
            let new: Vec<_> = matches.into_iter().filter(|it| !chosen.contains(it)).collect();
            chosen.extend(new);
        }
        let annotated = annotate(&all, notes);
        chosen.retain(|index| self.search.finds(annotated.get(index).unwrap_or(&all[*index])));
        let is_whole = self.names.is_empty() && self.search.is_empty();
        let tables_with_notes = Some(annotated.len()).filter(|count| is_whole && *count > 0);
        Ok(Listing {
            all,
            annotated,
            chosen,
            terms,
            tables_with_notes,
            unlisted_catalogs: BTreeSet::new(),
            samples: Vec::new(),
        })
    }
}

impl TypedName {
    pub fn new(typed: &str) -> Self {
        let text = shorten(typed, MAX_NAME_BYTES).into_owned();
        Self { parsed: text.replace(['`', '[', ']'], "\"").into(), text }
    }

    /// A dot or a quote in the text can be syntax or a part of the name, so each reading is given.
    pub fn bare_names(&self) -> [String; 3] {
        let in_backticks = self.text.strip_suffix('`').and_then(|text| {
            text.split_once(".`").map(|(_, name)| name).or_else(|| text.strip_prefix('`'))
        });
        let in_backticks = in_backticks.unwrap_or(&self.text).replace("``", "`");
        [self.parsed.name.clone(), self.text.clone(), in_backticks]
    }

    pub fn name(&self) -> &str {
        &self.parsed.name
    }

    pub fn has_schema(&self) -> bool {
        self.parsed.schema.is_some()
    }

    /// Letter case and word separators do not count.
    fn is_term(&self, name: &str) -> bool {
        let letters = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        letters(&self.text) == letters(name)
    }

    pub fn matches(&self, table: &Table) -> bool {
        table.name == self.text
            || table.full_name.name == self.text
            || self.parsed.may_be(&table.full_name)
    }

    pub fn not_found(&self, visible: &[Table], unlisted_catalogs: &BTreeSet<String>) -> Error {
        let may_hold = |name: &&String| {
            self.parsed.catalog.as_ref().is_none_or(|it| it.to_lowercase() == **name)
        };
        let unlisted = unlisted_catalogs.iter().find(may_hold);
        let doubt = unlisted.map(|name| {
            format!(", unless it is in a catalog that does not answer, such as {name}")
        });
        let hint = hints::suggest_tables(&self.parsed.name, visible);
        ErrorCode::NotFound
            .because(format!(
                "this role can read no table named {}{}",
                self.text,
                doubt.unwrap_or_default()
            ))
            .with_hint(hint.unwrap_or_else(|| "try `dq schema`, or --search WORD".into()))
    }
}
