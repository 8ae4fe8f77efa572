//! Runs or explains the caller's statement.

use std::borrow::Cow;
use std::collections::HashMap;

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::Column;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

use super::authorizer::Authorized;
use super::catalog::{Catalog, Kind};
use super::output::Output;
use super::rehearsal::{self, Names};
use super::{failure, listing, params};
use crate::engines::shared::plan::Plan;
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::{self, Class, Failure, Query, Reply};

pub fn run(
    database: Connection,
    catalog: Catalog,
    query: &Query,
    output: &Output,
) -> Result<(), Failure> {
    let admitted = admit(database, &catalog, &query.sql)?;
    let (source, mut statement) = (&admitted.source, prepare(&admitted, "", query)?);
    output.reply(&Reply::Columns(statement.columns().map(column).collect()));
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
                return Err(failure::row_too_large().into());
            }
            protocol::put_cell(&mut cells, class, &text);
        }
        output.row(&cells);
    }
    Ok(())
}

pub fn explain(database: Connection, catalog: Catalog, query: &Query) -> Result<Plan, Failure> {
    let admitted = admit(database, &catalog, &query.sql)?;
    let mut statement = prepare(&admitted, "EXPLAIN QUERY PLAN ", query)?;
    let (mut steps, mut plan) = (statement.raw_query(), Plan::default());
    let mut depths = HashMap::<i64, usize>::new();
    while let Some(step) = steps.next()? {
        let depth = depths.get(&step.get("parent")?).map_or(0, |parent| parent + 1);
        depths.insert(step.get("id")?, depth);
        plan.push(2 * depth, &step.get::<_, String>("detail")?, "");
    }
    Ok(plan)
}

/// The source under its authorizer, and a statement that names only what the role may read.
struct Admitted {
    source: Authorized,
    text: String,
}

fn admit(database: Connection, catalog: &Catalog, sql: &str) -> Result<Admitted, Failure> {
    // Some pragmas act as they are compiled, and VACUUM is never put to the authorizer.
    if !lexemes(sql).first().is_some_and(|verb| verb.is_any(&["SELECT", "WITH", "VALUES"])) {
        return Err(failure::not_a_read().into());
    }
    if catalog.unrestricted {
        return Ok(Admitted { source: Authorized::source(database, catalog)?, text: sql.into() });
    }
    let names = Names::in_query(sql);
    rehearsal::check(&database, catalog, sql, &names)?;
    if listing::is_wanted(&names) {
        listing::fill(&database, catalog)?;
    }
    let source = Authorized::source(database, catalog)?;
    for table in
        catalog.listed().filter(|table| table.kind == Kind::Virtual && names.has(&table.name))
    {
        source.try_out(table)?;
    }
    Ok(Admitted { source, text: listing::cover(sql, &names) })
}

fn prepare<'a>(
    admitted: &'a Admitted,
    prefix: &str,
    query: &Query,
) -> Result<Statement<'a>, Failure> {
    let Admitted { source: source @ Authorized { database, .. }, text } = admitted;
    let text = format!("{prefix}{text}");
    // Left on, this would turn a misspelled "column" into a string. Old views may rely on it.
    let allow_quoted_strings = |on| database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, on);
    allow_quoted_strings(false)?;
    let mut prepared = database.prepare(&text);
    if prepared.as_ref().is_err_and(|error| is_quoted_string_of_a_view(error, &query.sql)) {
        allow_quoted_strings(true)?;
        prepared = database.prepare(&text);
    }
    let mut statement = prepared.map_err(|error| source.failure(error, &query.sql))?;
    if !statement.readonly() {
        return Err(failure::not_a_read().into());
    }
    params::bind(&mut statement, query)?;
    Ok(statement)
}

fn is_quoted_string_of_a_view(error: &rusqlite::Error, sql: &str) -> bool {
    let message = failure::message(error);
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
) -> Result<(Class, Cow<'a, str>), Failure> {
    let in_hex = |bytes: &[u8]| match bytes.len() {
        ..MAX_ROW_BYTES => Ok((Class::Blob, format!("X'{}'", hex::encode_upper(bytes)).into())),
        _ => Err(failure::row_too_large().into()),
    };
    match value {
        ValueRef::Null => Ok((Class::Null, "".into())),
        ValueRef::Integer(number) => Ok((Class::Integer, number.to_string().into())),
        ValueRef::Real(number) => {
            let printed: String = printer.query_row([number], |row| row.get(0))?;
            let exact = printed.parse() == Ok(number);
            Ok((Class::Real, if exact { printed } else { format!("{number:?}") }.into()))
        }
        // SQLite does not check its text, and a replacement character would lose bytes.
        ValueRef::Text(bytes) => str::from_utf8(bytes)
            .map_or_else(|_| in_hex(bytes), |text| Ok((Class::Text, text.into()))),
        ValueRef::Blob(bytes) => in_hex(bytes),
    }
}
