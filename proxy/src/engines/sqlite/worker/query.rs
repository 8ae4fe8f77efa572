//! Runs or explains the caller's statement.

use std::borrow::Cow;
use std::collections::HashMap;

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::Column;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

use super::authorizer::Authorized;
use super::empty_copy::{self, Names};
use super::output::FrameWriter;
use super::schema::{RelationKind, RoleSchema};
use super::{errors, params, schema_table};
use crate::engines::shared::plan::Plan;
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::{
    self, OwnedStatement, StorageClass, WorkerError, WorkerReply,
};

pub fn run(
    database: Connection,
    schema: RoleSchema,
    query: &OwnedStatement,
    output: &FrameWriter,
) -> Result<(), WorkerError> {
    let checked = check(database, &schema, &query.sql)?;
    let (source, mut statement) = (&checked.source, prepare(&checked, "", query)?);
    output.reply(&WorkerReply::Columns(statement.columns().map(column).collect()));
    let width = statement.column_count();
    let mut printer = source.database.prepare("SELECT CAST(? AS TEXT)")?;
    let (mut rows, mut cells) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next().map_err(|error| source.failure(error, &query.sql))? {
        let mut size = 0;
        cells.clear();
        for index in 0..width {
            let (class, text) = print(row.get_ref(index)?, &mut printer)?;
            size += text.len();
            if size > MAX_ROW_BYTES {
                return Err(errors::row_too_large().into());
            }
            protocol::put_cell(&mut cells, class, &text);
        }
        output.row(&cells);
    }
    Ok(())
}

pub fn explain(
    database: Connection,
    schema: RoleSchema,
    query: &OwnedStatement,
) -> Result<Plan, WorkerError> {
    let checked = check(database, &schema, &query.sql)?;
    let mut statement = prepare(&checked, "EXPLAIN QUERY PLAN ", query)?;
    let (mut steps, mut plan) = (statement.raw_query(), Plan::default());
    let mut depths = HashMap::<i64, usize>::new();
    while let Some(step) = steps.next()? {
        let depth = depths.get(&step.get("parent")?).map_or(0, |parent| parent + 1);
        depths.insert(step.get("id")?, depth);
        plan.push(2 * depth, &step.get::<_, String>("detail")?, "");
    }
    Ok(plan)
}

/// The connection with its authorizer, and a statement that names only what the role may read.
struct CheckedStatement {
    source: Authorized,
    text: String,
}

fn check(
    database: Connection,
    schema: &RoleSchema,
    sql: &str,
) -> Result<CheckedStatement, WorkerError> {
    // Some pragmas act as they are compiled, and SQLite never asks the authorizer about VACUUM.
    if !lexemes(sql).first().is_some_and(|verb| verb.is_any(&["SELECT", "WITH", "VALUES"])) {
        return Err(errors::not_a_read().into());
    }
    if schema.unrestricted {
        return Ok(CheckedStatement {
            source: Authorized::source(database, schema)?,
            text: sql.into(),
        });
    }
    let names = Names::in_query(sql);
    empty_copy::check(&database, schema, sql, &names)?;
    if schema_table::is_wanted(&names) {
        schema_table::fill(&database, schema)?;
    }
    let source = Authorized::source(database, schema)?;
    for table in schema
        .listed()
        .filter(|table| table.kind == RelationKind::Virtual && names.has(&table.name))
    {
        source.probe(table)?;
    }
    Ok(CheckedStatement { source, text: schema_table::substitute(sql, &names) })
}

fn prepare<'a>(
    checked: &'a CheckedStatement,
    prefix: &str,
    query: &OwnedStatement,
) -> Result<Statement<'a>, WorkerError> {
    let CheckedStatement { source: source @ Authorized { database, .. }, text } = checked;
    let text = format!("{prefix}{text}");
    // By default SQLite reads a misspelled "column" as a string. That is allowed only for the sake
    // of an old view that relies on it.
    let allow_quoted_strings = |on| database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, on);
    allow_quoted_strings(false)?;
    let mut prepared = database.prepare(&text);
    if prepared.as_ref().is_err_and(|error| is_quoted_string_of_a_view(error, &query.sql)) {
        allow_quoted_strings(true)?;
        prepared = database.prepare(&text);
    }
    let mut statement = prepared.map_err(|error| source.failure(error, &query.sql))?;
    if !statement.readonly() {
        return Err(errors::not_a_read().into());
    }
    params::bind(&mut statement, query)?;
    Ok(statement)
}

fn is_quoted_string_of_a_view(error: &rusqlite::Error, sql: &str) -> bool {
    let message = errors::message(error);
    let quoted =
        message.strip_prefix("no such column: ").and_then(|rest| rest.rsplit_once(" - should"));
    quoted.is_some_and(|(quoted, _)| !sql.contains(quoted))
}

fn column(column: rusqlite::Column) -> Column {
    let declared = column.decl_type().and_then(|declared| declared.split('(').next());
    let type_name = declared.unwrap_or_default().trim().to_ascii_lowercase();
    Column { name: column.name().to_owned(), type_name }
}

fn print<'a>(
    value: ValueRef<'a>,
    printer: &mut Statement,
) -> Result<(StorageClass, Cow<'a, str>), WorkerError> {
    let in_hex = |bytes: &[u8]| match bytes.len() {
        ..MAX_ROW_BYTES => {
            Ok((StorageClass::Blob, format!("X'{}'", hex::encode_upper(bytes)).into()))
        }
        _ => Err(errors::row_too_large().into()),
    };
    match value {
        ValueRef::Null => Ok((StorageClass::Null, "".into())),
        ValueRef::Integer(number) => Ok((StorageClass::Integer, number.to_string().into())),
        ValueRef::Real(number) => {
            let printed: String = printer.query_row([number], |row| row.get(0))?;
            let exact = printed.parse() == Ok(number);
            Ok((StorageClass::Real, if exact { printed } else { format!("{number:?}") }.into()))
        }
        // SQLite does not check its text, and a replacement character would lose bytes.
        ValueRef::Text(bytes) => str::from_utf8(bytes)
            .map_or_else(|_| in_hex(bytes), |text| Ok((StorageClass::Text, text.into()))),
        ValueRef::Blob(bytes) => in_hex(bytes),
    }
}
