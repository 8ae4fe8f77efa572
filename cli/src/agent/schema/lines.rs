//! One table as text: on one line, or in detail.

use dq_api::schema::{ForeignKey, Table, TableColumn, TableKind, TypeAliases};
use dq_api::text::shorten;

use super::types;
use super::values::TableValues;

/// How much of a comment a search shows, to say why the table was found.
const FOUND_COMMENT_BYTES: usize = 200;

/// Describes a table on one line: `album ~347 rows: album_id int PK, title text, artist_id int
/// ->artist`.
pub fn summary(table: &Table, search: Option<&str>, aliases: &TypeAliases) -> String {
    let column = |column: &TableColumn| {
        spaced([
            column.name.clone(),
            shown_type(column, types::brief, aliases),
            keys(table, column),
        ])
    };
    let parts: Vec<_> = table.columns.iter().map(column).chain(composite_keys(table)).collect();
    let mut line = format!("{}: {}", title(table), parts.join(", "));
    let words: Vec<_> = search.iter().flat_map(|text| text.split_whitespace()).collect();
    let is_found = |comment: &&String| {
        words.iter().any(|word| comment.to_lowercase().contains(&word.to_lowercase()))
    };
    if let Some(comment) = table.comment.as_ref().filter(is_found) {
        line += &format!(" -- {}", shorten(comment, FOUND_COMMENT_BYTES));
    }
    for TableColumn { name, comment, .. } in &table.columns {
        if let Some(comment) = comment.as_ref().filter(is_found) {
            line += &format!(" -- {name}: {}", shorten(comment, FOUND_COMMENT_BYTES));
        }
    }
    line
}

pub fn details(table: &Table, aliases: &TypeAliases, sampled: Option<&TableValues>) -> Vec<String> {
    let columns = table.columns.iter().enumerate().map(|(position, column)| {
        let held = sampled.map(|it| it.of_column(position, column)).filter(|it| !it.is_empty());
        let is_implied = table.primary_key.contains(&column.name);
        let required = if column.nullable || is_implied { "" } else { "not null" };
        spaced([
            column.name.clone(),
            shown_type(column, types::exact, aliases),
            values(column),
            column.type_detail.as_ref().map_or(String::new(), |detail| format!("[{detail}]")),
            required.into(),
            keys(table, column),
            held.map_or(String::new(), |held| format!("= {held}")),
            remark(column.comment.as_deref()),
        ])
    });
    let indexes = table.indexes.iter().map(|index| {
        let kind = if index.unique { "unique index" } else { "index" };
        format!("{kind} ({})", index.columns.join(", "))
    });
    let referrers = table.referenced_by.iter().map(|key| {
        let to = if key.columns == table.primary_key {
            String::new()
        } else {
            format!("->({})", key.columns.join(", "))
        };
        spaced([format!("referenced by {}", other_side(key)), to])
    });
    let definition = table.definition.iter().flat_map(|sql| {
        let lines = sql.lines().map(|line| format!("  {}", line.trim_start().replace('\t', " ")));
        std::iter::once("defined as:".to_owned()).chain(lines)
    });
    let body = sampled.map(TableValues::heading).into_iter().chain(columns);
    let body = body.chain(composite_keys(table)).chain(table.usage.iter().cloned());
    let body = body.chain(indexes).chain(referrers).chain(definition);
    let heading = spaced([title(table), remark(table.comment.as_deref())]);
    std::iter::once(heading).chain(body.map(|line| format!("  {line}"))).collect()
}

pub fn title(table: &Table) -> String {
    let kind = match table.kind {
        TableKind::Table => "",
        TableKind::PartitionedTable => "(partitioned)",
        TableKind::ForeignTable => "(foreign)",
        TableKind::View => "(view)",
        TableKind::MaterializedView => "(materialized view)",
        TableKind::Other(name) => &format!("({})", name.as_str()),
    };
    let rows = table.rows.map(|rows| format!("~{} rows", roughly(rows)));
    spaced([table.name.clone(), kind.into(), rows.unwrap_or_default()])
}

fn shown_type(
    column: &TableColumn,
    spell: fn(&str, &TypeAliases) -> String,
    aliases: &TypeAliases,
) -> String {
    column
        .mask
        .as_ref()
        .map_or_else(|| spell(&column.type_name, aliases), |it| format!("masked({it})"))
}

fn keys(table: &Table, column: &TableColumn) -> String {
    let primary = table.primary_key.contains(&column.name).then(|| "PK".to_owned());
    let own = table.foreign_keys.iter().filter(|key| key.columns == [column.name.as_str()]);
    let foreign = own.map(|key| {
        if key.other_columns == key.columns {
            format!("->{}", key.other_table)
        } else {
            format!("->{}", other_side(key))
        }
    });
    spaced(primary.into_iter().chain(foreign))
}

fn composite_keys(table: &Table) -> impl Iterator<Item = String> {
    let composite = table.foreign_keys.iter().filter(|key| key.columns.len() > 1);
    composite.map(|key| format!("({}) ->{}", key.columns.join(", "), other_side(key)))
}

fn other_side(key: &ForeignKey) -> String {
    match key.other_columns.as_slice() {
        [column] => format!("{}.{column}", key.other_table),
        columns => format!("{}({})", key.other_table, columns.join(", ")),
    }
}

/// An enum's values, as SQL literals.
fn values(column: &TableColumn) -> String {
    let literal = |value: &String| format!("'{}'", value.replace('\'', "''"));
    let literals: Vec<_> = column.values.iter().map(literal).collect();
    if literals.is_empty() { String::new() } else { format!("({})", literals.join(",")) }
}

fn remark(comment: Option<&str>) -> String {
    comment.map_or(String::new(), |comment| format!("-- {comment}"))
}

fn spaced(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Rounds the number of rows, so that nobody mistakes the estimate for an exact count.
fn roughly(rows: u64) -> String {
    let units = [(999_500_000, 1e9, "B"), (999_500, 1e6, "M"), (1000, 1e3, "k")];
    let Some((_, size, unit)) = units.into_iter().find(|(from, ..)| rows >= *from) else {
        return rows.to_string();
    };
    let amount = rows as f64 / size;
    let amount = if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() };
    format!("{amount}{unit}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_keep_two_or_three_digits() {
        let counts = [0, 999, 1000, 3503, 9960, 412_345, 999_999, 1_250_000, 7_000_000_000];
        let shown = ["0", "999", "1k", "3.5k", "10k", "412k", "1M", "1.3M", "7B"];
        assert_eq!(counts.map(super::roughly), shown);
    }
}
