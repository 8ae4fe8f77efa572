//! Settles what a query names, by compiling it on an empty database that has only the role's tables.
//!
//! An authorizer alone cannot: it never hears of the columns of a USING or NATURAL join, and a CTE
//! can pose as a view that may read more. Here an unlisted table does not exist, a view is a plain
//! table, and a hidden column is computed as a marker, which shows in any program that uses it.

use std::collections::{BTreeSet, HashMap, HashSet};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::authorizer::{Authorized, Denial, judge};
use super::catalog::{Catalog, Column, Kind, Relation, quoted};
use super::{describe, failure, file, listing};
use crate::engines::sqlite::guard::{JSON_TABLE_FUNCTIONS, READABLE_PRAGMAS, lexemes};
use crate::engines::sqlite::protocol::Failure;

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

struct Stage {
    database: Connection,
    /// By the marker that stands for each.
    hidden_columns: HashMap<String, Denial>,
    /// Tables that SQLite itself made here, and that the role may not read.
    hidden_tables: HashMap<Root, Denial>,
    /// The virtual tables that it may read, by the address that a program gives for each.
    virtual_tables: HashSet<String>,
}

pub fn check(
    source: &Connection,
    catalog: &Catalog,
    sql: &str,
    names: &Names,
) -> Result<(), Failure> {
    let Stage { database, hidden_columns, hidden_tables, virtual_tables } =
        Stage::set(source, catalog, names)?;
    let built_in = Denial::Table(built_in_table(&database, names)?);
    let rules = catalog.clone();
    let stage = Authorized::new(database, move |action| judge(action, &rules))?;
    let refuse = |error| match failure::missing_table(&error).and_then(|name| catalog.get(&name)) {
        Some(table) => Denial::Table(table.name.clone()).explain(sql).into(),
        None => stage.failure(error, sql),
    };
    let mut program = stage
        .database
        .prepare(&format!("EXPLAIN {}", listing::cover(sql, names)))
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
            return Err(denial.explain(sql).into());
        }
    }
    Ok(())
}

/// Some of SQLite's modules are tables without being created, and `dbstat` describes all others.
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

impl Stage {
    fn set(source: &Connection, catalog: &Catalog, names: &Names) -> rusqlite::Result<Self> {
        let database = Connection::open_in_memory()?;
        file::configure(&database)?;
        let mut stage = Self {
            database,
            hidden_columns: HashMap::new(),
            hidden_tables: HashMap::new(),
            virtual_tables: HashSet::new(),
        };
        stage.database.execute_batch("PRAGMA writable_schema = ON")?;
        // Virtual tables come first, since they make their own storage, which may be listed too.
        let mut relations: Vec<_> =
            catalog.listed().filter(|table| names.has(&table.name)).collect();
        relations.sort_by_key(|relation| relation.kind != Kind::Virtual);
        for relation in &relations {
            stage.add(source, relation, names)?;
        }
        stage.note_hidden_tables(catalog)?;
        listing::create(&stage.database)?;
        let pragmas = READABLE_PRAGMAS.iter().map(|pragma| format!("pragma_{pragma}"));
        let listed =
            relations.iter().filter(|it| it.kind == Kind::Virtual).map(|it| it.name.clone());
        for table in pragmas.chain(JSON_TABLE_FUNCTIONS.map(String::from)).chain(listed) {
            if names.has(&table) {
                stage.note_virtual_table(&table)?;
            }
        }
        stage.database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        Ok(stage)
    }

    fn add(
        &mut self,
        source: &Connection,
        relation: &Relation,
        names: &Names,
    ) -> rusqlite::Result<()> {
        let columns = relation.columns(source)?;
        // Only the module itself can give a virtual table its search syntax.
        if relation.kind == Kind::Virtual && self.database.execute(&relation.definition, []).is_ok()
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
        // For INDEXED BY, which on a hidden column would sort the rows by it.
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

    fn define(&mut self, relation: &Relation, column: &Column) -> String {
        if !relation.hides(&column.name) {
            return quoted(&column.name);
        }
        let marker = format!("dq: hidden column {}", self.hidden_columns.len());
        let definition = format!("{} AS ('{marker}')", quoted(&column.name));
        let denial = Denial::Column { table: relation.name.clone(), column: column.name.clone() };
        self.hidden_columns.insert(marker, denial);
        definition
    }

    fn note_virtual_table(&mut self, name: &str) -> rusqlite::Result<()> {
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

    fn note_hidden_tables(&mut self, catalog: &Catalog) -> rusqlite::Result<()> {
        const MAIN: i64 = 0;
        const TEMP: i64 = 1;
        self.hidden_tables.insert((MAIN, 1), Denial::Table("main.sqlite_schema".into()));
        self.hidden_tables.insert((TEMP, 1), Denial::Table("sqlite_temp_schema".into()));
        let mut tables = self.database.prepare("SELECT tbl_name, rootpage FROM sqlite_schema")?;
        for table in tables.query_map([], |row| <(String, i64)>::try_from(row))? {
            let (name, page) = table?;
            if !catalog.get(&name).is_some_and(|table| table.listed) {
                self.hidden_tables.insert((MAIN, page), Denial::Table(name));
            }
        }
        Ok(())
    }
}
