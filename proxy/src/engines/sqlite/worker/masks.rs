//! Shows masked columns as pseudonyms.
//!
//! A masked column counts as hidden, except to one temporary view that passes it to
//! [`PSEUDONYM_FUNCTION`]. The query reads that view in place of the table, in the way that
//! `fence.rs` describes. The empty copy has neither the real table nor the function, so the query
//! can name neither.

use std::collections::BTreeSet;

use dq_api::TableName;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::describe::{self, sql_name};
use super::file::PURE_FUNCTION;
use super::names::{Names, quoted};
use super::schema::{Relation, RelationKind, RoleSchema};
use super::values::in_hex;
use crate::config::ColumnRule;
use crate::engines::Finding;
use crate::engines::masks::{FoundColumn, Inspection};
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::masks::MaskKey;
use crate::engines::values::SAMPLE_COMMENT;

pub const PSEUDONYM_FUNCTION: &str = "dq_pseudonym";
/// The start of the name of a view that may read masked columns.
pub const VIEW_PREFIX: &str = "dq: masks of ";

pub fn add_function(database: &Connection, key: &MaskKey) -> rusqlite::Result<()> {
    let hash = key.hasher();
    database.create_scalar_function(PSEUDONYM_FUNCTION, 2, PURE_FUNCTION, move |call| {
        let domain = call.get_raw(0).as_str()?;
        Ok(match call.get_raw(1) {
            ValueRef::Null => None,
            ValueRef::Integer(number) => Some(hash(domain, &number.to_string())),
            ValueRef::Real(number) => Some(hash(domain, &format!("{number:?}"))),
            ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => {
                Some(hash(domain, text))
            }
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(hash(domain, &in_hex(bytes))),
        })
    })
}

/// Matches `rules` with the file's columns, and masks those in `schema`.
pub fn apply(database: &Connection, schema: &mut RoleSchema, rules: &[ColumnRule]) -> Inspection {
    let names = rules.iter().flat_map(|rule| rule.column.table_names());
    let names: BTreeSet<_> = names.map(|name| name.to_lowercase()).collect();
    let mut candidates = Vec::new();
    for relation in schema.all().filter(|it| names.contains(&it.name.to_lowercase())) {
        let table =
            TableName { catalog: None, schema: Some("main".into()), name: relation.name.clone() };
        for column in relation.columns(database).unwrap_or_default() {
            let (spelled, view) =
                (sql_name(database, &column.name), sql_name(database, &table.name));
            candidates.push(FoundColumn { table: table.clone(), name: column.name, spelled, view });
        }
    }
    let mut inspection = Inspection::resolve(rules, &candidates);
    for protected in &mut inspection.columns {
        protected.column.table.schema = None;
        let FoundColumn { table, name, .. } = &protected.column;
        let relation = schema.get_mut(&table.name);
        let Some((relation, domain)) = relation.zip(protected.domain.clone()) else { continue };
        if relation.kind == RelationKind::Virtual {
            inspection.findings.push(Finding::fault(
                format!("{table}.{name} in `masks` is in a virtual table"),
                "a search reads every column: leave the table out, and list a view of it",
            ));
        }
        relation.mask(database, name, domain);
    }
    let is_virtual =
        |name: &str| schema.get(name).is_some_and(|it| it.kind == RelationKind::Virtual);
    inspection.columns.retain(|it| !is_virtual(&it.column.table.name));
    inspection
}

/// A fault for each readable column that holds a masked one's values because it refers to it.
pub fn foreign_key_faults(database: &Connection, schema: &RoleSchema) -> Vec<Finding> {
    let masked =
        schema.all().filter(|it| it.masks_any()).map(|it| it.name.to_lowercase()).collect();
    let mut faults = Vec::new();
    for table in schema.listed().filter(|it| describe::is_or_refers_to(it, &masked)) {
        for (other, from, to) in describe::references(database, schema, table).unwrap_or_default() {
            let copies = from.iter().zip(&to);
            for (from, to) in
                copies.filter(|(from, to)| other.domain_of(to).is_some() && !table.hides(from))
            {
                let copy = format!("{}.{from}", table.name);
                faults.push(Finding::fault(
                    format!("the role can read {}.{to} through the foreign key {copy}", other.name),
                    format!("mask or hide {copy} too"),
                ));
            }
        }
    }
    faults
}

/// Creates the view that the query reads in place of `relation`.
pub fn create_view(database: &Connection, relation: &Relation, sql: &str) -> rusqlite::Result<()> {
    let (table, columns) = (quoted(&relation.name), relation.columns(database)?);
    let (mut select, mut masked, mut is_in_key) = (Vec::new(), Vec::new(), false);
    for column in &columns {
        let name = quoted(&column.name);
        if let Some(domain) = relation.domain_of(&column.name) {
            select.push(format!("{PSEUDONYM_FUNCTION}('{domain}', t.{name}) AS {name}"));
            masked.push(select.len().to_string());
            is_in_key |= column.key_position > 0;
        } else if !relation.hides(&column.name) {
            select.push(format!("t.{name}"));
        }
    }
    // An index would return the rows in the order of the real values. So can a view, and a table is
    // stored in the order of its key, so those two are sorted by their pseudonyms.
    let avoids_indexes = describe::has_index_on_hidden(database, relation)?;
    let indexing = if avoids_indexes { "NOT INDEXED" } else { "" };
    let words = Names::in_sql(sql);
    let names_a_mask = columns.iter().any(|it| relation.hides(&it.name) && words.has(&it.name));
    let ending = if is_in_key || relation.kind == RelationKind::View {
        format!("ORDER BY {} LIMIT -1 OFFSET 0", masked.join(", "))
    } else if may_join(sql) && (avoids_indexes || names_a_mask || words.has("NATURAL")) {
        // SQLite then stores the rows and indexes them. Otherwise it would compare every pair.
        "LIMIT -1 OFFSET 0".into()
    } else {
        String::new()
    };
    let inner = quoted(&format!("{VIEW_PREFIX}{}", relation.name));
    database.execute_batch(&format!(
        "CREATE TEMP VIEW {inner} AS SELECT {} FROM main.{table} AS t {indexing} {ending};
         CREATE TEMP VIEW {table} AS SELECT * FROM {inner}",
        select.join(", ")
    ))
}

/// Whether `sql` may read from more than one table. This affects only its speed.
fn may_join(sql: &str) -> bool {
    // A sample joins only on the rowid, which needs no stored rows.
    if sql.starts_with(SAMPLE_COMMENT) {
        return false;
    }
    let lexemes = lexemes(sql);
    let after_from = lexemes.iter().skip_while(|it| !it.is("FROM")).skip(1);
    let mut tables = after_from.clone().take_while(|it| !it.is_any(&["WHERE", "GROUP", "ORDER"]));
    tables.any(|it| it.is(",")) || after_from.into_iter().any(|it| it.is_any(&["JOIN", "FROM"]))
}
