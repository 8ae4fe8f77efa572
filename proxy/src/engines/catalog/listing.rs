//! Picks the tables that `dq schema` asked for.

use std::sync::Arc;

use dq_api::schema::{SchemaRequest, Table};
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode, TableName};

use crate::hints;

/// Each name or word is compared with every table, so their number and length are limited.
const MAX_TERMS: usize = 100;
const MAX_NAME_BYTES: usize = 256;

/// Some of a catalog's tables. It shares them with the catalog, and copies none.
pub struct Listing {
    all: Arc<Vec<Table>>,
    chosen: Vec<usize>,
}

pub struct Selection {
    names: Vec<TypedName>,
    /// In lower case.
    words: Vec<String>,
}

/// A table's name as the caller typed it.
#[derive(Clone)]
pub struct TypedName {
    text: String,
    parsed: TableName,
}

impl Listing {
    pub fn iter(&self) -> impl Iterator<Item = &Table> {
        self.chosen.iter().filter_map(|index| self.all.get(*index))
    }
}

impl Selection {
    pub fn of(request: &SchemaRequest) -> Result<Self, Error> {
        let words = request.search.iter().flat_map(|text| text.split_whitespace());
        if request.tables.len() + words.clone().count() > MAX_TERMS {
            let message = format!("at most {MAX_TERMS} tables or words can be asked for at once");
            return Err(ErrorCode::BadRequest.because(message));
        }
        // Callers add `*` and `%` as wildcards, but a word matches any part of a name without them.
        let words = words.map(|word| word.trim_matches(['*', '%']).to_lowercase()).collect();
        Ok(Self { names: request.tables.iter().map(|it| TypedName::new(it)).collect(), words })
    }

    /// The names, without a schema, that the wanted tables can have. Empty if none was named.
    pub fn bare_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.names.iter().flat_map(TypedName::bare_names).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Named tables come in the order in which they were named. Fails with a name that matches none.
    pub fn apply(&self, all: Arc<Vec<Table>>) -> Result<Listing, TypedName> {
        let mut chosen = Vec::new();
        if self.names.is_empty() {
            chosen.extend(0..all.len());
        }
        for name in &self.names {
            let matches: Vec<_> =
                (0..all.len()).filter(|index| name.matches(&all[*index])).collect();
            if matches.is_empty() {
                return Err(name.clone());
            }
            let new: Vec<_> = matches.into_iter().filter(|it| !chosen.contains(it)).collect();
            chosen.extend(new);
        }
        chosen.retain(|index| self.words.iter().all(|word| mentions(&all[*index], word)));
        Ok(Listing { all, chosen })
    }
}

impl TypedName {
    fn new(typed: &str) -> Self {
        let text = shorten(typed, MAX_NAME_BYTES).into_owned();
        Self { parsed: text.replace(['`', '[', ']'], "\"").into(), text }
    }

    /// A dot or a quote in the text can be syntax or a part of the name, so each reading is given.
    fn bare_names(&self) -> [String; 3] {
        let in_backticks = self.text.strip_suffix('`').and_then(|text| {
            text.split_once(".`").map(|(_, name)| name).or_else(|| text.strip_prefix('`'))
        });
        let in_backticks = in_backticks.unwrap_or(&self.text).replace("``", "`");
        [self.parsed.name.clone(), self.text.clone(), in_backticks]
    }

    fn matches(&self, table: &Table) -> bool {
        table.name == self.text
            || table.full_name.name == self.text
            || self.parsed.may_be(&table.full_name)
    }

    pub fn not_found(&self, visible: &[Table]) -> Error {
        let hint = hints::suggest_tables(&self.parsed.name, visible);
        ErrorCode::NotFound
            .because(format!("this role can read no table named {}", self.text))
            .with_hint(hint.unwrap_or_else(|| "try `dq schema`, or --search WORD".into()))
    }
}

/// Whether a name or a comment of the table holds `word`, which is in lower case. Underscores do
/// not count in names: `invoiceline` finds `invoice_line`, and the other way round.
fn mentions(table: &Table, word: &str) -> bool {
    let joined = word.replace('_', "");
    let in_name = |name: &str| {
        let name = name.to_lowercase();
        name.contains(word) || (!joined.is_empty() && name.replace('_', "").contains(&joined))
    };
    let in_comment =
        |text: &Option<String>| text.iter().any(|text| text.to_lowercase().contains(word));
    in_name(&table.name)
        || (word.contains('.') && in_name(&table.full_name.to_string()))
        || in_comment(&table.comment)
        || table.columns.iter().any(|column| in_name(&column.name) || in_comment(&column.comment))
}
