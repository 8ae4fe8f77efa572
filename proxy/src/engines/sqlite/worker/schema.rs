//! The file's tables and views, and what of them the role may read. Names are matched as SQLite
//! matches them: without regard to the case of ASCII letters.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::masks::Domain;
use rusqlite::Connection;

use super::names::Names;
use super::values::lossy_text;
use crate::engines::Finding;
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::{RoleAccess, WorkerError};
use crate::sql::{Lexeme, after_group};

/// Virtual tables of these modules show the contents of other tables, without the authorizer.
const INSPECTION_MODULES: &[&str] = &["dbstat", "fts4aux", "fts5vocab"];

/// A module stores the virtual table `t` in shadow tables that are called `t_` and one of these.
const SHADOW_SUFFIXES: &[(&[&str], &[&str])] = &[
    (&["fts3", "fts4"], &["content", "docsize", "segdir", "segments", "stat"]),
    (&["fts5"], &["config", "content", "data", "docsize", "idx"]),
    (&["rtree", "rtree_i32"], &["node", "parent", "rowid"]),
];

/// `PRAGMA table_list` would not do: it compiles every view, and takes time in the square of their
/// number.
const RELATIONS: &str = "
    SELECT name, sql, type = 'view' AS is_view, coalesce(rootpage, 0) = 0 AS has_no_pages
    FROM main.sqlite_schema WHERE type IN ('table', 'view')";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RelationKind {
    Table,
    View,
    Virtual,
    /// One of SQLite's own tables, or a shadow table, which stores a virtual table's data.
    Internal,
}

pub struct Relation {
    pub name: String,
    pub kind: RelationKind,
    pub definition: String,
    pub listed: bool,
    /// The names, in lower case, of the columns whose values the role may not read.
    hidden: BTreeSet<String>,
    /// Those of them that it reads as pseudonyms.
    masks: BTreeMap<String, Domain>,
}

pub struct RoleSchema {
    relations: BTreeMap<String, Relation>,
    /// Whether the role has every table and every column.
    pub unrestricted: bool,
}

pub struct ColumnInfo {
    pub name: String,
    pub declared_type: String,
    pub not_null: bool,
    /// The column's position in the primary key, counted from 1, or 0 if it is not in the key.
    pub key_position: u32,
    pub generated: bool,
}

impl RoleSchema {
    pub fn read(database: &Connection, access: &RoleAccess) -> Result<Self, WorkerError> {
        let everything = access.tables.iter().any(|table| table == "*");
        let unrestricted =
            everything && access.hidden_columns.is_empty() && access.masks.is_empty();
        let named: BTreeSet<_> =
            access.tables.iter().map(|name| name.to_ascii_lowercase()).collect();
        let mut relations = relations(database)?;
        for (key, relation) in &mut relations {
            let covered = everything && !relation.exposes_other_tables();
            relation.listed = unrestricted || covered || named.contains(key);
        }
        let mut schema = Self { relations, unrestricted };
        for entry in &access.hidden_columns {
            schema.hide(database, entry)?;
        }
        Ok(schema)
    }

    pub fn get(&self, name: &str) -> Option<&Relation> {
        self.relations.get(&name.to_ascii_lowercase())
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Relation> {
        self.relations.get_mut(&name.to_ascii_lowercase())
    }

    pub fn all(&self) -> impl Iterator<Item = &Relation> {
        self.relations.values()
    }

    pub fn listed(&self) -> impl Iterator<Item = &Relation> {
        self.relations.values().filter(|relation| relation.listed)
    }

    pub fn listed_among<'a>(&'a self, names: &'a Names) -> impl Iterator<Item = &'a Relation> {
        names.iter().filter_map(|name| self.relations.get(name)).filter(|it| it.listed)
    }

    /// An entry that hides nothing may be a misspelling of what was to be hidden, so it is a fault.
    fn hide(&mut self, database: &Connection, entry: &str) -> Result<(), WorkerError> {
        let fault = |problem, remedy| {
            WorkerError::ForOperator(Finding::fault(
                format!("hidden_columns: `{entry}` {problem}"),
                remedy,
            ))
        };
        let lower = entry.to_ascii_lowercase();
        let mut found = false;
        for (key, relation) in &mut self.relations {
            let column = lower.strip_prefix(key).and_then(|rest| rest.strip_prefix('.'));
            let Some(column) = column else { continue };
            if relation.kind == RelationKind::Virtual {
                let remedy =
                    "a search reads every column: leave the table out, and list a view of it";
                return Err(fault("is in a virtual table", remedy));
            }
            let columns = relation.columns(database).unwrap_or_default();
            if columns.iter().any(|known| known.name.eq_ignore_ascii_case(column)) {
                relation.hidden.insert(column.to_owned());
                relation.hide_generated(&columns);
                found = true;
            }
        }
        let remedy =
            "write it as `table.column`, without quotes; until then the role reads nothing";
        if found { Ok(()) } else { Err(fault("names no column", remedy)) }
    }
}

fn relations(database: &Connection) -> rusqlite::Result<BTreeMap<String, Relation>> {
    let mut statement = database.prepare(RELATIONS)?;
    let relations = statement.query_map([], |row| {
        let (name, definition) = (lossy_text(row, "name")?, lossy_text(row, "sql")?);
        let key = name.to_ascii_lowercase();
        let kind = match (row.get("is_view")?, row.get("has_no_pages")?) {
            (true, _) => RelationKind::View,
            (_, true) => RelationKind::Virtual,
            _ if key.starts_with("sqlite_") => RelationKind::Internal,
            _ => RelationKind::Table,
        };
        let (hidden, masks) = Default::default();
        Ok((key, Relation { name, kind, definition, listed: false, hidden, masks }))
    })?;
    let mut relations: BTreeMap<_, _> = relations.collect::<Result<_, _>>()?;
    let shadow_names: Vec<_> = relations.values().flat_map(Relation::shadow_names).collect();
    for name in shadow_names {
        if let Some(shadow) = relations.get_mut(&name).filter(|it| it.kind == RelationKind::Table) {
            shadow.kind = RelationKind::Internal;
        }
    }
    Ok(relations)
}

impl Relation {
    pub fn hides(&self, column: &str) -> bool {
        self.hides_any() && self.hidden.contains(&column.to_ascii_lowercase())
    }

    pub fn hides_any(&self) -> bool {
        !self.hidden.is_empty()
    }

    pub fn shows(&self, column: &str) -> bool {
        self.listed && (!self.hides(column) || self.domain_of(column).is_some())
    }

    pub fn domain_of(&self, column: &str) -> Option<&Domain> {
        self.masks.get(&column.to_ascii_lowercase())
    }

    pub fn masks_any(&self) -> bool {
        !self.masks.is_empty()
    }

    pub fn mask(&mut self, database: &Connection, column: &str, domain: Domain) {
        self.hidden.insert(column.to_ascii_lowercase());
        self.masks.insert(column.to_ascii_lowercase(), domain);
        self.hide_generated(&self.columns(database).unwrap_or_default());
    }

    /// Whether `lexemes`, the definition of a column or an index, names a hidden column of this table.
    pub fn is_hidden_in(&self, lexemes: &[Lexeme]) -> bool {
        lexemes.iter().any(|lexeme| self.hides(&lexeme.unquoted()))
    }

    /// The columns that `SELECT *` gives, including those that are hidden from the role.
    pub fn columns(&self, database: &Connection) -> rusqlite::Result<Vec<ColumnInfo>> {
        let mut columns = Vec::new();
        database.pragma(Some("main"), "table_xinfo", &self.name, |row| {
            const ONLY_BY_NAME: u8 = 1;
            let special: u8 = row.get("hidden")?;
            if special != ONLY_BY_NAME {
                columns.push(ColumnInfo {
                    name: lossy_text(row, "name")?,
                    declared_type: lossy_text(row, "type")?,
                    not_null: row.get("notnull")?,
                    key_position: row.get("pk")?,
                    generated: special > ONLY_BY_NAME,
                });
            }
            Ok(())
        })?;
        Ok(columns)
    }

    /// The module of a virtual table, in lower case.
    pub fn module(&self) -> Option<String> {
        let lexemes = (self.kind == RelationKind::Virtual).then(|| lexemes(&self.definition))?;
        let [_, module] = lexemes.array_windows().find(|[using, _]| using.is("USING"))?;
        Some(module.unquoted().to_ascii_lowercase())
    }

    /// The names that its shadow tables can have, in lower case.
    fn shadow_names(&self) -> Vec<String> {
        let Some(module) = self.module() else { return Vec::new() };
        let known = SHADOW_SUFFIXES.iter().filter(|(modules, _)| modules.contains(&&*module));
        let suffixes = known.flat_map(|(_, suffixes)| *suffixes);
        suffixes.map(|suffix| format!("{}_{suffix}", self.name.to_ascii_lowercase())).collect()
    }

    fn exposes_other_tables(&self) -> bool {
        self.kind == RelationKind::Internal
            || self.module().is_some_and(|module| INSPECTION_MODULES.contains(&&*module))
    }

    /// Hides each column that is generated from a hidden one. SQLite computes such a column without
    /// asking the authorizer about its inputs.
    fn hide_generated(&mut self, columns: &[ColumnInfo]) {
        let definition = self.definition.clone();
        let lexemes = lexemes(&definition);
        let definitions = list_items(&lexemes);
        while let Some((column, _)) =
            columns.iter().zip(&definitions).find(|(column, definition)| {
                column.generated && !self.hides(&column.name) && self.is_hidden_in(definition)
            })
        {
            self.hidden.insert(column.name.to_ascii_lowercase());
        }
    }
}

/// The items in the first parentheses of a definition. A table's columns come first, in order.
pub fn list_items<'s, 'a>(lexemes: &'s [Lexeme<'a>]) -> Vec<&'s [Lexeme<'a>]> {
    let mut item = lexemes.splitn(2, |lexeme| lexeme.is("(")).nth(1).unwrap_or_default();
    let (mut items, mut rest) = (Vec::new(), item);
    while let [next, tail @ ..] = rest {
        if next.is_any(&[",", ")"]) {
            items.extend(item.get(..item.len() - rest.len()));
            item = tail;
        }
        if next.is(")") {
            break;
        }
        rest = if next.is("(") { after_group(rest) } else { tail };
    }
    items
}
