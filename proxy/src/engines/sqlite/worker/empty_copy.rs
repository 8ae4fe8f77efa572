//! Checks the names in a query by compiling it on an empty copy of the role's tables.
//!
//! SQLite's authorizer is not enough for this. It is not called for the columns of a USING or
//! NATURAL join, and it cannot tell a listed view from a CTE of the same name. In the copy, an
//! unlisted table does not exist and a view is a plain table. A hidden column is generated from a
//! marker string, which appears in the bytecode of any query that uses the column.

use std::collections::{BTreeSet, HashMap, HashSet};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::authorizer::{Authorized, Denial, authorize};
use super::schema::{ColumnInfo, Relation, RelationKind, RoleSchema, quoted};
use super::{describe, errors, file, schema_table};
use crate::engines::sqlite::guard::{JSON_TABLE_FUNCTIONS, READABLE_PRAGMAS, lexemes};
use crate::engines::sqlite::protocol::WorkerError;

/// Every word of the query that could be a name, in lower case.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn in_query(sql: &str) -> Self {
        Self(lexemes(sql).iter().map(|lexeme| lexeme.unquoted().to_ascii_lowercase()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase())
    }
}

/// A table in a compiled program: the number of its database, and its root page.
type Root = (i64, i64);

struct EmptyCopy {
    database: Connection,
    /// The hidden columns, by their marker strings.
    hidden_columns: HashMap<String, Denial>,
    /// Tables that SQLite itself created in the copy, and that the role may not read.
    hidden_tables: HashMap<Root, Denial>,
    /// The virtual tables that the role may read, by the address that the bytecode shows for each.
    virtual_tables: HashSet<String>,
}

pub fn check(
    source: &Connection,
    schema: &RoleSchema,
    sql: &str,
    names: &Names,
) -> Result<(), WorkerError> {
    let EmptyCopy { database, hidden_columns, hidden_tables, virtual_tables } =
        EmptyCopy::build(source, schema, names)?;
    let built_in = Denial::Table(built_in_table(&database, names)?);
    let rules = schema.clone();
    let copy = Authorized::new(database, move |action| authorize(action, &rules))?;
    let refuse = |error| match errors::missing_table(&error).and_then(|name| schema.get(&name)) {
        Some(table) => Denial::Table(table.name.clone()).to_error(sql).into(),
        None => copy.failure(error, sql),
    };
    let mut program = copy
        .database
        .prepare(&format!("EXPLAIN {}", schema_table::substitute(sql, names)))
        .map_err(refuse)?;
    let mut steps = program.raw_query();
    while let Some(step) = steps.next()? {
        let denial = match step.get::<_, String>("opcode")?.as_str() {
            "OpenRead" | "ReopenIdx" => hidden_tables.get(&(step.get("p3")?, step.get("p2")?)),
            "String8" => {
                step.get::<_, String>("p4").ok().and_then(|text| hidden_columns.get(&text))
            }
            "VOpen" if !virtual_tables.contains(&step.get::<_, String>("p4")?) => Some(&built_in),
            _ => None,
        };
        if let Some(denial) = denial {
            return Err(denial.to_error(sql).into());
        }
    }
    Ok(())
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

impl EmptyCopy {
    fn build(source: &Connection, schema: &RoleSchema, names: &Names) -> rusqlite::Result<Self> {
        let database = Connection::open_in_memory()?;
        file::configure(&database)?;
        let mut copy = Self {
            database,
            hidden_columns: HashMap::new(),
            hidden_tables: HashMap::new(),
            virtual_tables: HashSet::new(),
        };
        copy.database.execute_batch("PRAGMA writable_schema = ON")?;
        // Virtual tables come first, because they create their shadow tables, which may be listed.
        let mut relations: Vec<_> =
            schema.listed().filter(|table| names.has(&table.name)).collect();
        relations.sort_by_key(|relation| relation.kind != RelationKind::Virtual);
        for relation in &relations {
            copy.add(source, relation, names)?;
        }
        copy.record_hidden_tables(schema)?;
        schema_table::create(&copy.database)?;
        let pragmas = READABLE_PRAGMAS.iter().map(|pragma| format!("pragma_{pragma}"));
        let listed = relations
            .iter()
            .filter(|it| it.kind == RelationKind::Virtual)
            .map(|it| it.name.clone());
        for table in pragmas.chain(JSON_TABLE_FUNCTIONS.map(String::from)).chain(listed) {
            if names.has(&table) {
                copy.record_virtual_table(&table)?;
            }
        }
        copy.database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        Ok(copy)
    }

    fn add(
        &mut self,
        source: &Connection,
        relation: &Relation,
        names: &Names,
    ) -> rusqlite::Result<()> {
        let columns = relation.columns(source)?;
        // Only the module itself can give a virtual table its search syntax.
        if relation.kind == RelationKind::Virtual
            && self.database.execute(&relation.definition, []).is_ok()
        {
            return Ok(());
        }
        let table = quoted(&relation.name);
        let mut definitions: Vec<_> =
            columns.iter().map(|column| self.define(relation, column)).collect();
        // A table needs one column that is not computed.
        if columns.iter().all(|column| relation.hides(&column.name)) {
            definitions.push("\"\"".into());
        }
        let create = format!("CREATE TABLE IF NOT EXISTS {table} ({})", definitions.join(", "));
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
        if !relation.hides(&column.name) {
            return quoted(&column.name);
        }
        let marker = format!("dq: hidden column {}", self.hidden_columns.len());
        let definition = format!("{} AS ('{marker}')", quoted(&column.name));
        let denial = Denial::Column { table: relation.name.clone(), column: column.name.clone() };
        self.hidden_columns.insert(marker, denial);
        definition
    }

    fn record_virtual_table(&mut self, name: &str) -> rusqlite::Result<()> {
        let mut program =
            self.database.prepare(&format!("EXPLAIN SELECT 1 FROM {}", quoted(name)))?;
        let mut steps = program.raw_query();
        while let Some(step) = steps.next()? {
            if step.get::<_, String>("opcode")? == "VOpen" {
                self.virtual_tables.insert(step.get("p4")?);
            }
        }
        Ok(())
    }

    fn record_hidden_tables(&mut self, schema: &RoleSchema) -> rusqlite::Result<()> {
        const MAIN: i64 = 0;
        const TEMP: i64 = 1;
        self.hidden_tables.insert((MAIN, 1), Denial::Table("main.sqlite_schema".into()));
        self.hidden_tables.insert((TEMP, 1), Denial::Table("sqlite_temp_schema".into()));
        let mut tables = self.database.prepare("SELECT tbl_name, rootpage FROM sqlite_schema")?;
        for table in tables.query_map([], |row| <(String, i64)>::try_from(row))? {
            let (name, page) = table?;
            if !schema.get(&name).is_some_and(|table| table.listed) {
                self.hidden_tables.insert((MAIN, page), Denial::Table(name));
            }
        }
        Ok(())
    }
}
