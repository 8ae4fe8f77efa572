//! Reads the tables that an account may read. `information_schema` also lists what it may only
//! write, so a column is kept only if it has the SELECT privilege, and a table or key only if it
//! has such columns.

mod counts;
mod scope;
mod usage;

use std::collections::BTreeMap;

use dq_api::TableName;
use dq_api::schema::{ForeignKey, Index, Table, TableColumn, TableKind};

use super::connection::Connection;
use super::error::SessionError;
use super::masks::MaskedTable;
use crate::engines::catalog::{Relations, Scope};
use crate::engines::mysql::guard::{lexemes, quote_name};
use crate::sql::Kind;

/// It also leaves out the databases that hold dq's masked views.
pub const NOT_SYSTEM_DATABASE: &str = r"table_schema NOT LIKE 'dq\_masks\_%'
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')";
const TABLES: &str = "SELECT table_schema, table_name, table_type, create_options, table_rows,
    table_comment FROM information_schema.tables WHERE table_type <> 'SEQUENCE' AND";
const COLUMNS: &str = "SELECT table_schema, table_name, column_name, column_type, is_nullable,
    column_comment FROM information_schema.columns WHERE FIND_IN_SET('select', privileges) AND";
const INDEXES: &str = "SELECT table_schema, table_name, index_name, column_name, non_unique
    FROM information_schema.statistics WHERE";
const FOREIGN_KEYS: &str = "SELECT table_schema, table_name, constraint_name, column_name,
    referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND";

/// The tables, by database and name. dq joins the rows itself, because a join in the server would
/// ignore letter case.
type Tables = BTreeMap<(String, String), Table>;

/// Runs the catalog's queries, and stops once their rows would take more memory than a listing may.
struct Reader<'a> {
    connection: &'a mut Connection,
    /// The condition that selects the wanted tables.
    filter: String,
    bytes: usize,
}

pub async fn read(
    connection: &mut Connection,
    home: Option<&str>,
    scope: Scope<'_>,
    masked: &[MaskedTable],
) -> Result<Vec<Table>, SessionError> {
    let Some(filter) = scope::filter(connection, scope, masked).await? else {
        return Ok(Vec::new());
    };
    let (mut reader, mut tables) = (Reader { connection, filter, bytes: 0 }, Tables::new());
    let mut add_table = |row: [String; 6]| {
        tables.insert((row[0].clone(), row[1].clone()), table(row, home));
    };
    masked.iter().flat_map(|it| it.row.clone()).for_each(&mut add_table);
    reader.each(TABLES, "NULL", size_of::<Table>(), add_table).await?;
    let mut add = |row| add_column(&mut tables, row);
    masked.iter().flat_map(|it| it.columns.clone()).for_each(&mut add);
    reader.each(COLUMNS, "ordinal_position", size_of::<TableColumn>(), add).await?;
    tables.retain(|_, table| !table.columns.is_empty());
    let indexes = masked.iter().flat_map(|it| &it.indexes);
    for parts in reader.keys(INDEXES, "seq_in_index", indexes).await? {
        add_index(&mut tables, &parts);
    }
    let foreign_keys = masked.iter().flat_map(|it| &it.foreign_keys);
    for parts in reader.keys(FOREIGN_KEYS, "ordinal_position", foreign_keys).await? {
        add_foreign_key(&mut tables, &parts);
    }
    let mut tables: Vec<_> = tables.into_values().collect();
    counts::add(connection, &mut tables).await?;
    if let Scope::Named(names) = scope {
        let names: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
        for table in &mut tables {
            if names.contains(&table.full_name.name.to_lowercase()) {
                usage::add(connection, table).await?;
            }
        }
    }
    Ok(tables)
}

/// MariaDB need not open a table to list its name.
pub async fn names(connection: &mut Connection) -> Result<Vec<String>, SessionError> {
    let select = "SELECT table_schema, NULL, table_name FROM information_schema.tables WHERE";
    let mut reader = Reader { connection, filter: NOT_SYSTEM_DATABASE.into(), bytes: 0 };
    let mut names = Vec::new();
    reader.each(select, "NULL", size_of::<String>(), |[_, _, name]| names.push(name)).await?;
    Ok(names)
}

impl Reader<'_> {
    /// Passes each row to `keep`, which stores its text and `overhead` more bytes.
    async fn each<const N: usize>(
        &mut self,
        select: &str,
        order: &str,
        overhead: usize,
        mut keep: impl FnMut([String; N]),
    ) -> Result<(), SessionError> {
        let sql = format!("{select} {} ORDER BY {order}", self.filter);
        let read = self.connection.for_each_row(&sql, |row| {
            // The first two cells only say which table the row belongs to.
            self.bytes += overhead + row.iter().skip(2).map(|it| size_when_kept(it)).sum::<usize>();
            Relations::check_size(self.bytes)?;
            keep(row);
            Ok(())
        });
        read.await
    }

    /// Groups rows by their database, table and key, and keeps their order within each. `known`
    /// are the rows of masked tables, which the server does not show.
    async fn keys<const N: usize>(
        &mut self,
        select: &str,
        order: &str,
        known: impl Iterator<Item = &[String; N]>,
    ) -> Result<Vec<Vec<[String; N]>>, SessionError> {
        let mut keys = BTreeMap::<Vec<String>, Vec<_>>::new();
        let mut add = |row: [String; N]| {
            let key = row.iter().take(3).cloned().collect();
            keys.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(row);
        };
        known.cloned().for_each(&mut add);
        self.each(select, order, 2 * size_of::<[String; N]>(), add).await?;
        Ok(keys.into_values().collect())
    }
}

/// An enum type is kept twice: as text, and as a list of its values.
fn size_when_kept(cell: &str) -> usize {
    match cell.starts_with("enum(") {
        true => 2 * cell.len() + size_of::<String>() * cell.split("','").count(),
        false => cell.len(),
    }
}

fn add_column(tables: &mut Tables, row: [String; 6]) {
    let [database, table, name, type_name, nullable, comment] = row;
    let Some(table) = tables.get_mut(&(database, table)) else { return };
    table.columns.push(TableColumn {
        name: quote_name(&name),
        values: enum_values(&type_name),
        type_detail: type_name
            .starts_with("set(")
            .then(|| format!("test with FIND_IN_SET('value', {})", quote_name(&name))),
        type_name,
        nullable: nullable == "YES",
        comment: Some(comment).filter(|comment| !comment.is_empty()),
        mask: None,
    });
}

/// How a query names the table.
pub fn spelled(database: &str, name: &str, home: Option<&str>) -> String {
    let qualifier = if home == Some(database) { String::new() } else { quote_name(database) + "." };
    qualifier + &quote_name(name)
}

fn table([database, name, kind, options, rows, comment]: [String; 6], home: Option<&str>) -> Table {
    let is_view = kind == "VIEW";
    Table {
        name: spelled(&database, &name, home),
        full_name: TableName { catalog: None, schema: Some(database), name },
        kind: match options.contains("partitioned") {
            _ if is_view => TableKind::View,
            true => TableKind::PartitionedTable,
            false => TableKind::Table,
        },
        // InnoDB also says 0 when it has not counted yet.
        rows: rows.parse().ok().filter(|rows| *rows > 0),
        // The server gives every view the comment VIEW.
        comment: Some(comment).filter(|comment| !comment.is_empty() && !is_view),
        columns: Vec::new(),
        primary_key: Vec::new(),
        foreign_keys: Vec::new(),
        referenced_by: Vec::new(),
        indexes: Vec::new(),
        usage: Vec::new(),
        definition: None,
    }
}

/// The columns as a query spells them, if the account may read them all.
fn readable<'a>(table: &Table, names: impl Iterator<Item = &'a String>) -> Option<Vec<String>> {
    let find = |name: &String| {
        let name = quote_name(name).to_lowercase();
        Some(table.columns.iter().find(|column| column.name.to_lowercase() == name)?.name.clone())
    };
    names.map(find).collect()
}

fn add_index(tables: &mut Tables, parts: &[[String; 5]]) -> Option<()> {
    let [database, table, name, _, non_unique] = parts.first()?;
    let table = tables.get_mut(&(database.clone(), table.clone()))?;
    let columns = readable(table, parts.iter().map(|[.., column, _]| column))?;
    match name.as_str() {
        "PRIMARY" => table.primary_key = columns,
        _ => table.indexes.push(Index { columns, unique: non_unique == "0" }),
    }
    Some(())
}

fn add_foreign_key(tables: &mut Tables, parts: &[[String; 7]]) -> Option<()> {
    let [database, table, _, _, other_database, other, _] = parts.first()?;
    let other = tables.get(&(other_database.clone(), other.clone()))?;
    let other_columns = readable(other, parts.iter().map(|[.., column]| column))?;
    let other_table = other.name.clone();
    let table = tables.get_mut(&(database.clone(), table.clone()))?;
    let columns = readable(table, parts.iter().map(|[_, _, _, column, ..]| column))?;
    table.foreign_keys.push(ForeignKey { columns, other_table, other_columns });
    Some(())
}

/// The values of a type such as `enum('a','it''s')`. Other types have none.
fn enum_values(type_name: &str) -> Vec<String> {
    if !type_name.starts_with("enum(") {
        return Vec::new();
    }
    let unescape = |part: &str| part.replace("\\n", "\n").replace("\\r", "\r").replace("\\0", "\0");
    let values = lexemes(type_name).into_iter().filter(|lexeme| lexeme.kind == Kind::String);
    values
        .map(|it| it.unquoted().split("\\\\").map(unescape).collect::<Vec<_>>().join("\\"))
        .collect()
}
