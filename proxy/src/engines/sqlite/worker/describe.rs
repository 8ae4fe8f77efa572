//! Describes the role's tables for `dq schema`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use dq_api::TableName;
use dq_api::schema::{ForeignKey, Index, Table, TableColumn, TableKind};
use rusqlite::Connection;

use super::authorizer::Authorized;
use super::names::quoted;
use super::schema::{ColumnInfo, Relation, RelationKind, RoleSchema};
use super::values::lossy_text;
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::WorkerError;
use crate::sql::Lexeme;

/// Counting reads the table. Past this many rows, the highest rowid serves as the estimate.
const MAX_ROWS_COUNTED: i64 = 20_000;

pub struct NamedIndex {
    pub name: String,
    is_primary_key: bool,
    index: Index,
}

/// With `names`, only those relations are described, and the tables that refer to them.
pub fn tables(
    database: Connection,
    schema: &Arc<RoleSchema>,
    names: Option<&[String]>,
) -> Result<Vec<Table>, WorkerError> {
    let names: Option<HashSet<_>> = names.map(|it| it.iter().map(|it| it.to_lowercase()).collect());
    let served = schema.listed().filter(|relation| {
        relation.kind != RelationKind::Internal
            && names.as_ref().is_none_or(|names| is_or_refers_to(relation, names))
    });
    // A view of a table that is gone, or a virtual table of an unknown module, has no columns.
    let described: Vec<_> = served
        .filter_map(|relation| Some((relation, table(&database, schema, relation).ok()?)))
        .collect();
    let source = Authorized::source(database, schema)?;
    let readable = described.into_iter().filter(|(relation, table)| {
        !table.columns.is_empty() && (relation.hides_any() || source.probe(relation).is_ok())
    });
    Ok(readable.map(|(_, table)| table).collect())
}

/// `names` are in lower case.
pub fn is_or_refers_to(relation: &Relation, names: &HashSet<String>) -> bool {
    let refers = |[word, table]: &[Lexeme; 2]| {
        word.is("REFERENCES") && names.contains(&table.unquoted().to_lowercase())
    };
    // Searching the text first is much quicker than splitting every definition. A quote in a name
    // may be doubled there.
    let text = relation.definition.to_lowercase();
    let mut name_starts = names.iter().filter_map(|name| name.split(['"', '\'', '`']).next());
    names.contains(&relation.name.to_lowercase())
        || (name_starts.any(|start| text.contains(start))
            && lexemes(&relation.definition).array_windows().any(refers))
}

fn table(
    database: &Connection,
    schema: &RoleSchema,
    relation: &Relation,
) -> rusqlite::Result<Table> {
    let columns = relation.columns(database)?;
    let key = primary_key(&columns);
    let is_rowid = |column: &ColumnInfo| {
        key == [column.name.as_str()] && column.declared_type.eq_ignore_ascii_case("integer")
    };
    let shown =
        columns.iter().filter(|column| relation.shows(&column.name)).map(|column| TableColumn {
            name: sql_name(database, &column.name),
            type_name: column.declared_type.to_ascii_lowercase(),
            type_detail: None,
            nullable: !column.not_null && !is_rowid(column),
            comment: None,
            values: Vec::new(),
            mask: None,
        });
    let indexes = indexes(database, relation)?.into_iter().filter(|index| !index.is_primary_key);
    Ok(Table {
        name: sql_name(database, &relation.name),
        full_name: TableName::bare(relation.name.clone()),
        kind: if relation.kind == RelationKind::View { TableKind::View } else { TableKind::Table },
        rows: if relation.kind == RelationKind::Table {
            estimate_rows(database, relation)
        } else {
            None
        },
        comment: None,
        columns: shown.collect(),
        primary_key: sql_names_if_shown(database, relation, &key).unwrap_or_default(),
        foreign_keys: foreign_keys(database, schema, relation)?,
        referenced_by: Vec::new(),
        indexes: indexes.map(|named| named.index).collect(),
        usage: usage(database, relation).into_iter().collect(),
        definition: None,
    })
}

/// How to query a virtual table.
fn usage(database: &Connection, relation: &Relation) -> Option<String> {
    let (module, name) = (relation.module()?, sql_name(database, &relation.name));
    let has_no_content = lexemes(&relation.definition)
        .array_windows()
        .any(|[option, _, value]| option.is("content") && value.unquoted().is_empty());
    let only_rowid =
        if has_no_content { "; its columns read as NULL, so select rowid" } else { "" };
    Some(match module.as_str() {
        "fts5" => {
            format!("full-text search (fts5): WHERE {name} MATCH 'word' ORDER BY rank{only_rowid}")
        }
        "fts3" | "fts4" => {
            format!("full-text search ({module}): WHERE {name} MATCH 'word'{only_rowid}")
        }
        "rtree" | "rtree_i32" => {
            "R-tree: an id, then a minimum and a maximum for each dimension; filter on those".into()
        }
        _ => format!("a virtual table of the module {module}"),
    })
}

fn primary_key(columns: &[ColumnInfo]) -> Vec<String> {
    let mut key: Vec<_> = columns.iter().filter(|column| column.key_position > 0).collect();
    key.sort_by_key(|column| column.key_position);
    key.into_iter().map(|column| column.name.clone()).collect()
}

/// The name as a query must write it. SQLite is asked whether the name needs quotes, because it
/// accepts many of its keywords as names.
pub fn sql_name(database: &Connection, name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_alphanumeric() || character == '_');
    let stands_for_itself = || {
        let sql = format!("SELECT {name} FROM (SELECT 7 AS {})", quoted(name));
        database.query_row(&sql, [], |row| row.get(0)) == Ok(7)
    };
    if is_plain && stands_for_itself() { name.to_owned() } else { quoted(name) }
}

fn sql_names_if_shown(
    database: &Connection,
    table: &Relation,
    columns: &[String],
) -> Option<Vec<String>> {
    columns.iter().map(|column| table.shows(column).then(|| sql_name(database, column))).collect()
}

fn estimate_rows(database: &Connection, relation: &Relation) -> Option<u64> {
    let table = quoted(&relation.name);
    let number = |sql: String| database.query_row(&sql, [], |row| row.get::<_, i64>(0)).ok();
    let counted =
        number(format!("SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {MAX_ROWS_COUNTED})"))?;
    if counted < MAX_ROWS_COUNTED {
        return counted.try_into().ok();
    }
    let name = relation.name.replace('\'', "''");
    let analyzed =
        number(format!("SELECT max(CAST(stat AS INT)) FROM sqlite_stat1 WHERE tbl = '{name}'"));
    let span =
        format!("SELECT (SELECT max(rowid) FROM {table}) - (SELECT min(rowid) FROM {table}) + 1");
    let spanned = || if relation.hides_any() { None } else { number(span) };
    analyzed.filter(|rows| *rows >= counted).or_else(spanned)?.try_into().ok()
}

/// A foreign key: the other table, the columns of this one, and those of the other.
type Reference<'a> = (&'a Relation, Vec<String>, Vec<String>);

pub fn references<'a>(
    database: &Connection,
    schema: &'a RoleSchema,
    relation: &Relation,
) -> rusqlite::Result<Vec<Reference<'a>>> {
    let mut keys = BTreeMap::<i64, (String, Vec<String>, Vec<String>)>::new();
    database.pragma(Some("main"), "foreign_key_list", &relation.name, |row| {
        let (other, from, to) = keys.entry(row.get("id")?).or_default();
        *other = lossy_text(row, "table")?;
        from.push(lossy_text(row, "from")?);
        to.extend(Some(lossy_text(row, "to")?).filter(|name| !name.is_empty()));
        Ok(())
    })?;
    let found = keys.into_values().rev().filter_map(|(other, from, mut to)| {
        let other = schema.get(&other)?;
        if to.is_empty() {
            to = primary_key(&other.columns(database).ok()?);
        }
        Some((other, from, to))
    });
    Ok(found.collect())
}

fn foreign_keys(
    database: &Connection,
    schema: &RoleSchema,
    relation: &Relation,
) -> rusqlite::Result<Vec<ForeignKey>> {
    let keys = references(database, schema, relation)?.into_iter();
    let shown = keys.filter(|(other, ..)| other.listed).filter_map(|(other, from, to)| {
        Some(ForeignKey {
            columns: sql_names_if_shown(database, relation, &from)?,
            other_table: sql_name(database, &other.name),
            other_columns: sql_names_if_shown(database, other, &to)?,
        })
    });
    Ok(shown.collect())
}

/// The indexes of `relation` that do not use a hidden column.
pub fn indexes(database: &Connection, relation: &Relation) -> rusqlite::Result<Vec<NamedIndex>> {
    let mut indexes = Vec::new();
    database.pragma(Some("main"), "index_list", &relation.name, |row| {
        // A query cannot name an index whose name is not UTF-8.
        let Ok(name) = row.get::<_, String>("name") else { return Ok(()) };
        if let Some(columns) = index_columns(database, relation, &name, row.get("partial")?)? {
            // A partial index makes only some rows unique.
            let unique = row.get::<_, bool>("unique")? && !row.get::<_, bool>("partial")?;
            let is_primary_key = row.get::<_, String>("origin")? == "pk";
            indexes.push(NamedIndex { name, is_primary_key, index: Index { columns, unique } });
        }
        Ok(())
    })?;
    indexes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(indexes)
}

/// Whether an index of `relation` uses a hidden or masked column.
pub fn has_index_on_hidden(database: &Connection, relation: &Relation) -> rusqlite::Result<bool> {
    let mut all = 0;
    database.pragma(Some("main"), "index_list", &relation.name, |_| {
        all += 1;
        Ok(())
    })?;
    let uses_none = |it: &NamedIndex| !relation.is_hidden_in(&lexemes(&it.index.columns.join(",")));
    Ok(indexes(database, relation)?.into_iter().filter(uses_none).count() < all)
}

fn index_columns(
    database: &Connection,
    relation: &Relation,
    index: &str,
    is_partial: bool,
) -> rusqlite::Result<Option<Vec<String>>> {
    let mut names = Vec::<Option<String>>::new();
    database.pragma(Some("main"), "index_info", index, |row| {
        lossy_text(row, "name").map(|name| names.push(Some(name).filter(|it| !it.is_empty())))
    })?;
    if let Some(names) = names.into_iter().collect::<Option<Vec<_>>>()
        && !is_partial
    {
        return Ok(sql_names_if_shown(database, relation, &names));
    }
    let sql = "SELECT sql FROM main.sqlite_schema WHERE type = 'index' AND name = ?";
    let definition = database.query_row(sql, [index], |row| lossy_text(row, "sql"))?;
    let lexemes = lexemes(&definition);
    let terms = super::schema::list_items(&lexemes)
        .into_iter()
        .map(|term| definition.get(term.first()?.at..term.last()?.end()).map(String::from));
    Ok(if relation.is_hidden_in(&lexemes) { None } else { terms.collect() })
}
