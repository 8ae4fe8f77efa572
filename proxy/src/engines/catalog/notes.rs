//! Attaches the operator's notes to the tables and columns that a role may read. A note on anything
//! else finds nothing to attach to, and so is never shown.

use std::collections::{BTreeSet, HashMap};

use dq_api::schema::{Table, TableColumn};

use super::listing::TypedName;
use crate::config::Notes;

/// Finds tables by the names that people write.
pub struct TableIndex<'a> {
    tables: &'a [Table],
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

impl<'a> TableIndex<'a> {
    pub fn of(tables: &'a [Table]) -> Self {
        let mut by_lowercase_name = HashMap::<_, Vec<_>>::new();
        for (position, table) in tables.iter().enumerate() {
            by_lowercase_name
                .entry(table.full_name.name.to_lowercase())
                .or_default()
                .push(position);
        }
        Self { tables, by_lowercase_name }
    }

    /// The positions of the tables that `name` fits best. The same letter case fits better than
    /// another, and then a table that a query finds without its schema.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let name = TypedName::new(name);
        let bare = name.bare_names();
        let named = bare.iter().filter_map(|it| self.by_lowercase_name.get(&it.to_lowercase()));
        let named: BTreeSet<usize> = named.flatten().copied().collect();
        best(named.into_iter().filter(|it| name.matches(&self.tables[*it])), |position| {
            let Table { name, full_name, .. } = &self.tables[position];
            (bare.contains(&full_name.name), !TypedName::new(name).has_schema())
        })
    }
}

/// The positions of the columns that `name` fits best, with or without quotes.
pub fn find_columns(columns: &[TableColumn], name: &str) -> Vec<usize> {
    let name = unquoted(name);
    let lowercase = name.to_lowercase();
    let name_at = |position: usize| unquoted(&columns[position].name);
    let named = (0..columns.len()).filter(|it| name_at(*it).to_lowercase() == lowercase);
    best(named, |position| name_at(position) == name)
}

/// Copies of the tables that have notes, by position, with each note added to its comment. An
/// ambiguous name gets no note.
pub fn annotate(tables: &[Table], notes: &Notes) -> HashMap<usize, Table> {
    let mut annotated = HashMap::new();
    if notes.tables.is_empty() {
        return annotated;
    }
    let index = TableIndex::of(tables);
    for entry in &notes.tables {
        let [position] = index.find(&entry.name())[..] else { continue };
        let table = annotated.entry(position).or_insert_with(|| tables[position].clone());
        append(&mut table.comment, entry.note.as_deref().unwrap_or_default());
        for (name, note) in &entry.columns {
            if let [column] = find_columns(&table.columns, name)[..] {
                append(&mut table.columns[column].comment, note);
            }
        }
    }
    annotated.retain(|position, table| *table != tables[*position]);
    annotated
}

fn append(comment: &mut Option<String>, note: &str) {
    if !note.is_empty() {
        *comment = Some(comment.take().map_or(note.into(), |comment| format!("{comment}; {note}")));
    }
}

fn best<R: Ord>(positions: impl Iterator<Item = usize>, rank: impl Fn(usize) -> R) -> Vec<usize> {
    let mut positions: Vec<_> = positions.collect();
    let highest = positions.iter().map(|it| rank(*it)).max();
    positions.retain(|it| Some(rank(*it)) == highest);
    positions
}

fn unquoted(name: &str) -> String {
    let inside = |(open, close): (&str, &str)| {
        Some(name.strip_prefix(open)?.strip_suffix(close)?.replace(&close.repeat(2), close))
    };
    [("\"", "\""), ("`", "`"), ("[", "]")].into_iter().find_map(inside).unwrap_or(name.into())
}
