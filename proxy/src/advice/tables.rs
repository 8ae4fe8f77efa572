//! The tables that `dq schema` asked for.

use std::collections::HashMap;

use dq_api::schema::{ForeignKey, SchemaRequest, Table};
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode, TableName};

use super::names::{did_you_mean, nearest_tables};

/// Each name or word is compared with every table.
const MOST_TERMS: usize = 100;
const LONGEST_TERM: usize = 256;

/// The tables of `visible` that `request` asks for, with `referenced_by` filled in.
pub fn select_tables(
    mut visible: Vec<Table>,
    request: &SchemaRequest,
) -> Result<Vec<Table>, Error> {
    let words: Vec<_> = request.search.iter().flat_map(|text| text.split_whitespace()).collect();
    if request.tables.len() + words.len() > MOST_TERMS {
        let message = format!("at most {MOST_TERMS} tables or words can be asked for at once");
        return Err(ErrorCode::BadRequest.because(message));
    }
    add_referrers(&mut visible);
    let mut tables =
        if request.tables.is_empty() { visible } else { named(&visible, &request.tables)? };
    for word in words {
        let word = word.to_lowercase();
        // `*` and `%` are habits from elsewhere: any part of a name matches already.
        let word = word.trim_matches(['*', '%']);
        tables.retain(|table| mentions(table, word));
    }
    Ok(tables)
}

/// In the order asked for.
fn named(visible: &[Table], names: &[String]) -> Result<Vec<Table>, Error> {
    let mut found: Vec<Table> = Vec::new();
    for typed in names {
        let typed = shorten(typed, LONGEST_TERM);
        let name = TableName::from(typed.replace(['`', '[', ']'], "\""));
        let is_it = |table: &&Table| {
            table.name == typed || table.full_name.name == typed || name.may_be(&table.full_name)
        };
        let mut matches = visible.iter().filter(is_it).peekable();
        if matches.peek().is_none() {
            let hint = did_you_mean(nearest_tables(&name.name, visible));
            return Err(ErrorCode::NotFound
                .because(format!("this role can read no table named {typed}"))
                .with_hint(hint.unwrap_or_else(|| "try `dq schema`, or --search WORD".into())));
        }
        for table in matches {
            if found.iter().all(|other| other.name != table.name) {
                found.push(table.clone());
            }
        }
    }
    Ok(found)
}

/// `word` is in lower case. `invoiceline` finds `invoice_line`, and the other way round.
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

fn add_referrers(tables: &mut [Table]) {
    let mut referrers: HashMap<String, Vec<ForeignKey>> = HashMap::new();
    for table in tables.iter() {
        for key in &table.foreign_keys {
            referrers.entry(key.other_table.clone()).or_default().push(ForeignKey {
                columns: key.other_columns.clone(),
                other_table: table.name.clone(),
                other_columns: key.columns.clone(),
            });
        }
    }
    for table in tables {
        table.referenced_by = referrers.remove(&table.name).unwrap_or_default();
    }
}
