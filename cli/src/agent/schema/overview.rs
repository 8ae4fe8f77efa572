//! Describes a schema that has too many tables to list in full: by names only, or by counts that
//! suggest what to search for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dq_api::schema::Table;

use super::lines;
use crate::agent::counted;

const MAX_SCHEMAS: usize = 40;
/// The number of name prefixes that are shown, for all schemas together.
const MAX_PREFIXES: usize = 60;

pub fn names(tables: &[Table]) -> String {
    tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// Such as `orders ~1.2M, totals (view)`.
pub fn names_and_rows(tables: &[&Table]) -> String {
    let entry = |table: &&Table| {
        let title = lines::title(table);
        title.strip_suffix(" rows").filter(|_| table.rows.is_some()).unwrap_or(&title).to_owned()
    };
    tables.iter().map(entry).collect::<Vec<_>>().join(", ")
}

/// The tables that may have rows, and a line that names the others.
pub fn set_empty_apart(tables: &[Table]) -> (Vec<&Table>, Option<String>) {
    let (empty, others): (Vec<_>, Vec<_>) = tables.iter().partition(|it| it.rows == Some(0));
    let names: Vec<_> = empty.iter().map(|table| table.name.as_str()).collect();
    let line = format!("{} empty (~0 rows): {}", names.len(), names.join(" "));
    (others, (!names.is_empty()).then_some(line))
}

/// One line for each schema, such as `public: 5000 tables (sales* 3000, hr* 1500, …)`.
pub fn counts(tables: &[Table]) -> Vec<String> {
    let schemas = largest_first(tables, schema_of);
    let share = MAX_PREFIXES / schemas.len().clamp(1, MAX_SCHEMAS);
    let line = |(schema, tables): &(String, Vec<&Table>)| {
        let groups = largest_first(tables.iter().copied(), first_word);
        let shown =
            groups.iter().take(share).map(|(word, group)| format!("{word}* {}", group.len()));
        let prefixes: Vec<_> = shown.chain((groups.len() > share).then(|| "…".into())).collect();
        format!("{schema}: {} ({})", counted(tables.len(), "table"), prefixes.join(", "))
    };
    let mut lines: Vec<_> = schemas.iter().take(MAX_SCHEMAS).map(line).collect();
    if let Some(rest @ [_, ..]) = schemas.get(MAX_SCHEMAS..) {
        let tables: usize = rest.iter().map(|(_, tables)| tables.len()).sum();
        lines.push(format!("{}: {}", counted(rest.len(), "more schema"), counted(tables, "table")));
    }
    lines
}

fn schema_of(Table { full_name, .. }: &Table) -> String {
    let schema = full_name.schema.as_deref().unwrap_or("all");
    full_name.catalog.as_ref().map_or(schema.into(), |catalog| format!("{catalog}.{schema}"))
}

fn first_word(table: &Table) -> &str {
    let name = table.full_name.name.as_str();
    let end = name.char_indices().skip(1).find(|(_, character)| !character.is_alphabetic());
    end.map_or(name, |(end, _)| &name[..end])
}

fn largest_first<'a, K: Ord>(
    tables: impl IntoIterator<Item = &'a Table>,
    key: impl Fn(&'a Table) -> K,
) -> Vec<(K, Vec<&'a Table>)> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for table in tables {
        groups.entry(key(table)).or_default().push(table);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, tables)| Reverse(tables.len()));
    groups
}
