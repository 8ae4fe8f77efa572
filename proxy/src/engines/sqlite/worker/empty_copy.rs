//! Checks the names in a query by compiling it on an empty copy of the role's tables.
//!
//! SQLite's authorizer is not enough for this. It is not called for the columns of a USING or
//! NATURAL join, and it cannot tell a listed view from a CTE of the same name. In the copy, an
//! unlisted table does not exist and a view is a plain table. A hidden column is generated from a
//! marker string, which appears in the bytecode of any query that uses the column. A view with a
//! fence exists only in `temp`, so a query that would go round the fence does not compile.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::authorizer::{Authorized, Denial, authorize};
use super::fence::Fences;
use super::names::{Names, quoted};
use super::schema::{ColumnInfo, Relation, RelationKind, RoleSchema};
use super::{describe, errors, file, schema_table};
use crate::engines::sqlite::guard::{JSON_TABLE_FUNCTIONS, READABLE_PRAGMAS, lexemes};
use crate::engines::sqlite::protocol::WorkerError;

/// A table in a compiled program: the number of its database, and its root page.
type Root = (i64, i64);

pub struct EmptyCopy {
    copy: Authorized,
    schema: Arc<RoleSchema>,
    markers: Markers,
    built_in: Denial,
}

/// How to recognize, in the bytecode, what the role may not read.
#[derive(Default)]
struct Markers {
    /// The hidden columns, by their marker strings.
    hidden_columns: HashMap<String, Denial>,
    /// Tables that SQLite itself created in the copy, and that the role may not read.
    hidden_tables: HashMap<Root, Denial>,
    /// The virtual tables that the role may read, by the address that the bytecode shows for each.
    virtual_tables: HashSet<String>,
}

struct Builder {
    database: Connection,
    markers: Markers,
}

impl EmptyCopy {
    /// Copies the listed relations that are among `names`.
    pub fn build(
        source: &Connection,
        schema: &Arc<RoleSchema>,
        names: &Names,
        fences: &Fences,
    ) -> rusqlite::Result<Self> {
        let Builder { database, markers } = Builder::build(source, schema, names, fences)?;
        let built_in = Denial::Table(built_in_table(&database, names)?);
        let rules = Arc::clone(schema);
        let copy = Authorized::new(database, move |context| authorize(context, &rules))?;
        Ok(Self { copy, schema: Arc::clone(schema), markers, built_in })
    }

    /// Fails if `text` reads what the role may not. The error points into the caller's `sql`.
    pub fn check(&self, text: &str, sql: &str) -> Result<(), WorkerError> {
        let Self { copy, schema, markers, built_in } = self;
        let Markers { hidden_columns, hidden_tables, virtual_tables } = markers;
        let refuse = |error| match errors::missing_table(&error).and_then(|it| schema.get(&it)) {
            Some(table) => Denial::Table(table.name.clone()).to_error(sql).into(),
            None => copy.failure(error, sql),
        };
        let mut program = copy.database.prepare(&format!("EXPLAIN {text}")).map_err(refuse)?;
        let mut steps = program.raw_query();
        while let Some(step) = steps.next()? {
            let denial = match step.get::<_, String>("opcode")?.as_str() {
                "OpenRead" | "ReopenIdx" => hidden_tables.get(&(step.get("p3")?, step.get("p2")?)),
                "String8" => {
                    step.get::<_, String>("p4").ok().and_then(|text| hidden_columns.get(&text))
                }
                "VOpen" if !virtual_tables.contains(&step.get::<_, String>("p4")?) => {
                    Some(built_in)
                }
                _ => None,
            };
            if let Some(denial) = denial {
                return Err(denial.to_error(sql).into());
            }
        }
        Ok(())
    }
}

/// The name to report when a query reads a built-in virtual table such as `dbstat`. These tables
/// exist in every database, and so also in the copy.
fn built_in_table(database: &Connection, names: &Names) -> rusqlite::Result<String> {
    let mut found = "that SQLite has built in".to_owned();
    database.pragma_query(None, "module_list", |row| {
        let module: String = row.get(0)?;
        if names.has(&module) && !module.starts_with("json") && !module.starts_with("pragma_") {
            found = module;
        }
        Ok(())
    })?;
    Ok(found)
}

/// A virtual table's definition, with its columns written out. An FTS4 table can take them from its
/// `content` table, which the copy does not have.
fn with_columns(relation: &Relation, columns: &[ColumnInfo]) -> String {
    let mut definition = relation.definition.clone();
    if let Some(open) = lexemes(&relation.definition).iter().find(|lexeme| lexeme.is("(")) {
        let columns: String = columns.iter().map(|column| quoted(&column.name) + ", ").collect();
        definition.insert_str(open.end(), &columns);
    }
    definition
}

impl Builder {
    fn build(
        source: &Connection,
        schema: &RoleSchema,
        names: &Names,
        fences: &Fences,
    ) -> rusqlite::Result<Self> {
        let database = Connection::open_in_memory()?;
        file::configure(&database)?;
        let mut copy = Self { database, markers: Markers::default() };
        copy.database.execute_batch("PRAGMA writable_schema = ON")?;
        // Virtual tables come first, because they create their shadow tables, which may be listed.
        let mut relations: Vec<_> = schema.listed_among(names).collect();
        relations.sort_by_key(|relation| relation.kind != RelationKind::Virtual);
        for relation in &relations {
            let database = if fences.has(&relation.name) { "temp" } else { "main" };
            copy.add(source, database, relation, names)?;
        }
        copy.record_hidden_tables(schema)?;
        schema_table::create(&copy.database)?;
        let pragmas = READABLE_PRAGMAS.iter().map(|pragma| format!("pragma_{pragma}"));
        let listed = relations
            .iter()
            .filter(|it| it.kind == RelationKind::Virtual)
            .map(|it| it.name.clone());
        for table in pragmas.chain(JSON_TABLE_FUNCTIONS.map(String::from)).chain(listed) {
            // In the source, a real table takes precedence over a built-in one of the same name.
            if names.has(&table) && schema.get(&table).is_none_or(|real| real.listed) {
                copy.record_virtual_table(&table)?;
            }
        }
        copy.database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        Ok(copy)
    }

    fn add(
        &mut self,
        source: &Connection,
        database: &str,
        relation: &Relation,
        names: &Names,
    ) -> rusqlite::Result<()> {
        let mut columns = relation.columns(source)?;
        // The view of a masked table leaves its hidden columns out.
        columns.retain(|column| !relation.masks_any() || relation.shows(&column.name));
        // Only the module itself can give a virtual table its search syntax.
        let create = |definition: &str| self.database.execute(definition, []).is_ok();
        if relation.kind == RelationKind::Virtual
            && (create(&relation.definition) || create(&with_columns(relation, &columns)))
        {
            return Ok(());
        }
        let table = quoted(&relation.name);
        let mut definitions: Vec<_> =
            columns.iter().map(|column| self.define(relation, column)).collect();
        // A table needs one column that is not computed.
        if !columns.iter().any(|column| relation.shows(&column.name)) {
            definitions.push("\"\"".into());
        }
        let create =
            format!("CREATE TABLE IF NOT EXISTS {database}.{table} ({})", definitions.join(", "));
        self.database.execute(&create, [])?;
        // INDEXED BY needs the index to exist. An index on a hidden column is left out, because
        // it would let the caller sort the rows by that column.
        for index in describe::indexes(source, relation)? {
            if names.has(&index.name) {
                self.database.execute(
                    &format!("CREATE INDEX {} ON {table} ((0))", quoted(&index.name)),
                    [],
                )?;
            }
        }
        Ok(())
    }

    fn define(&mut self, relation: &Relation, column: &ColumnInfo) -> String {
        if relation.shows(&column.name) {
            return quoted(&column.name);
        }
        let marker = format!("dq: hidden column {}", self.markers.hidden_columns.len());
        let definition = format!("{} AS ('{marker}')", quoted(&column.name));
        let denial = Denial::Column { table: relation.name.clone(), column: column.name.clone() };
        self.markers.hidden_columns.insert(marker, denial);
        definition
    }

    fn record_virtual_table(&mut self, name: &str) -> rusqlite::Result<()> {
        let mut program =
            self.database.prepare(&format!("EXPLAIN SELECT 1 FROM {}", quoted(name)))?;
        let mut steps = program.raw_query();
        while let Some(step) = steps.next()? {
            if step.get::<_, String>("opcode")? == "VOpen" {
                self.markers.virtual_tables.insert(step.get("p4")?);
            }
        }
        Ok(())
    }

    fn record_hidden_tables(&mut self, schema: &RoleSchema) -> rusqlite::Result<()> {
        const MAIN: i64 = 0;
        const TEMP: i64 = 1;
        let hidden_tables = &mut self.markers.hidden_tables;
        hidden_tables.insert((MAIN, 1), Denial::Table("main.sqlite_schema".into()));
        hidden_tables.insert((TEMP, 1), Denial::Table("sqlite_temp_schema".into()));
        let mut tables = self.database.prepare("SELECT tbl_name, rootpage FROM sqlite_schema")?;
        for table in tables.query_map([], |row| <(String, i64)>::try_from(row))? {
            let (name, page) = table?;
            if !schema.get(&name).is_some_and(|table| table.listed) {
                hidden_tables.insert((MAIN, page), Denial::Table(name));
            }
        }
        Ok(())
    }
}
