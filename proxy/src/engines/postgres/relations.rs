//! What a role may read. It comes from `pg_catalog`, because `information_schema` hides foreign
//! keys from a role that can only read, and has no materialized views.

use std::collections::BTreeSet;

use dq_api::query::Param;
use dq_api::schema::Table;
use dq_api::{Error, TableName};

use super::Postgres;
use super::request::Purpose;
use crate::engines::catalog::{Relations, Scope};
use crate::engines::shared::error::unavailable;
use crate::query::{Job, Row, Statement};

pub const RELATIONS: &str = include_str!("relations.sql");
const NAMES: &str = "SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' AND has_schema_privilege(n.oid, 'USAGE')
        AND c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition
        AND has_any_column_privilege(c.oid, 'SELECT')";

pub(super) async fn read(
    engine: &Postgres,
    job: Job<'_>,
    scope: Scope<'_>,
) -> Result<Relations, Error> {
    let filter = match scope {
        Scope::All => None,
        Scope::Named(names) => Some(name_filter(names)),
    };
    let statement = Statement { sql: RELATIONS, params: &[Param::Value(filter)] };
    let mut relations = Relations::default();
    let unreadable = || unavailable("dq cannot read the database's catalog");
    let keep = |row: &Row| relations.push(table(row).ok_or_else(unreadable)?);
    engine.for_each_row(job, Purpose::ReadCatalog, statement, keep).await?;
    Ok(relations.sorted_by_name())
}

pub(super) async fn names(engine: &Postgres, job: Job<'_>) -> Result<Vec<String>, Error> {
    let (mut names, mut bytes) = (Vec::new(), 0);
    let keep = |row: &Row| {
        names.extend(row.cells().flatten().map(String::from));
        bytes += size_of::<String>() + row.size();
        Relations::check_size(bytes)
    };
    let statement = Statement { sql: NAMES, params: &[] };
    engine.for_each_row(job, Purpose::ReadCatalog, statement, keep).await?;
    Ok(names)
}

/// A filter that matches at least `names`, in any letter case. It is JSON, written in ASCII because
/// the server's encoding may lack other characters.
///
/// `patterns` has a LIKE pattern for each name, in lower case. The server folds only ASCII in a
/// table's name, so `upper` and `lower` pair the other letters that matter.
fn name_filter(names: &[String]) -> String {
    let beyond_ascii = |character: &char| !character.is_ascii();
    let lower = |letter: char| letter.to_lowercase().next().filter(beyond_ascii).unwrap_or(letter);
    let pattern = |name: &String| {
        json_string(name.chars().map(|character| match character {
            _ if character.is_ascii_alphanumeric() => character.to_ascii_lowercase(),
            // This wildcard saves escaping punctuation for both LIKE and JSON.
            _ if character.is_ascii() => '_',
            _ => lower(character),
        }))
    };
    let characters = names.iter().flat_map(|name| name.chars()).filter(beyond_ascii);
    let upper: BTreeSet<char> = characters
        .flat_map(|character| character.to_uppercase().chain([character]))
        .filter(|letter| beyond_ascii(letter) && lower(*letter) != *letter)
        .collect();
    format!(
        r#"{{"patterns": [{}], "upper": {}, "lower": {}}}"#,
        names.iter().map(pattern).collect::<Vec<_>>().join(","),
        json_string(upper.iter().copied()),
        json_string(upper.iter().copied().map(lower)),
    )
}

/// `text` has no ASCII character that JSON would need to escape.
fn json_string(text: impl Iterator<Item = char>) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!(r"\u{unit:04x}"),
    };
    format!("\"{}\"", text.collect::<String>().encode_utf16().map(escaped).collect::<String>())
}

fn table(row: &Row) -> Option<Table> {
    let mut cells = row.cells().flatten();
    let full_name =
        TableName { catalog: None, schema: Some(cells.next()?.into()), name: cells.next()?.into() };
    Some(Table { full_name, ..serde_json::from_str(cells.next()?).ok()? })
}
