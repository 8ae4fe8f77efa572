//! What a table or view consists of and draws on. It is for the log, so it covers unlisted tables too.

use dq_api::TableName;
use rusqlite::Connection;

use super::schema::{ColumnInfo, Relation, RelationKind, RoleSchema, list_items};
use crate::engines::catalog::{Content, DefinedColumn, Definition};
use crate::engines::sqlite::guard::lexemes;
use crate::sql::begins;

const ROWID_NAMES: [&str; 3] = ["rowid", "oid", "_rowid_"];
const SCHEMA_TABLE_NAMES: [&str; 2] = ["sqlite_schema", "sqlite_master"];
const SCHEMA_TABLE_COLUMNS: [&str; 5] = ["type", "name", "tbl_name", "rootpage", "sql"];

pub fn read(database: &Connection, schema: &RoleSchema, table: &TableName) -> Option<Definition> {
    let in_main = |name: &str| TableName::bare(name.into());
    if table.schema.as_ref().is_some_and(|schema| !schema.eq_ignore_ascii_case("main")) {
        return None;
    }
    if SCHEMA_TABLE_NAMES.iter().any(|name| name.eq_ignore_ascii_case(&table.name)) {
        let column =
            |name: &str| DefinedColumn { name: name.into(), is_in_star: true, sources: vec![] };
        let columns = SCHEMA_TABLE_COLUMNS.map(column).into();
        return Some(Definition::new(in_main(SCHEMA_TABLE_NAMES[0]), columns, Content::Stored));
    }
    let relation = schema.get(&table.name)?;
    let mut columns = columns(relation, &relation.columns(database).ok()?);
    let is_stand_in = relation.masks_any();
    columns.retain(|it| {
        !is_stand_in || !relation.hides(&it.name) || relation.domain_of(&it.name).is_some()
    });
    let definition = Definition::new(in_main(&relation.name), columns, content(relation));
    Some(Definition { is_stand_in, ..definition })
}

fn content(relation: &Relation) -> Content {
    match relation.kind {
        RelationKind::Table => Content::Stored,
        RelationKind::View => {
            let Some(link) = lexemes(&relation.definition).into_iter().find(|it| it.is("AS"))
            else {
                return Content::Opaque;
            };
            Content::View { sql: relation.definition[link.end()..].into(), is_read_whole: false }
        }
        // A search reads columns that it does not name, perhaps of another table. SQLite's own
        // tables and those behind a virtual table hold copies of values.
        RelationKind::Virtual | RelationKind::Internal => Content::Opaque,
    }
}

fn columns(relation: &Relation, infos: &[ColumnInfo]) -> Vec<DefinedColumn> {
    let find = |name: &str| infos.iter().find(|info| info.name.eq_ignore_ascii_case(name));
    let lexemes = lexemes(&relation.definition);
    let definitions = list_items(&lexemes);
    let column = |(position, info): (usize, &ColumnInfo)| {
        let definition = definitions.get(position).filter(|_| info.generated).copied();
        let expression = definition.unwrap_or_default().iter().skip_while(|it| !it.is("AS"));
        let sources = expression.filter_map(|it| Some(find(&it.unquoted())?.name.clone()));
        DefinedColumn { name: info.name.clone(), is_in_star: true, sources: sources.collect() }
    };
    let mut columns: Vec<_> = infos.iter().enumerate().map(column).collect();
    let lacks_rowid = lexemes.windows(2).any(|pair| begins(pair, &["WITHOUT", "ROWID"]));
    if relation.kind == RelationKind::Table && !lacks_rowid {
        let key: Vec<_> = infos.iter().filter(|info| info.key_position > 0).collect();
        let sources = match key[..] {
            [only] if only.declared_type.eq_ignore_ascii_case("integer") => vec![only.name.clone()],
            _ => Vec::new(),
        };
        for name in ROWID_NAMES.into_iter().filter(|name| find(name).is_none()) {
            columns.push(DefinedColumn {
                name: name.into(),
                is_in_star: false,
                sources: sources.clone(),
            });
        }
    }
    columns
}
