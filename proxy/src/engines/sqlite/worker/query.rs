//! Runs or explains the caller's statement.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::Column;
use rusqlite::{Connection, Statement};

use super::compiler::Compiler;
use super::errors;
use super::output::FrameWriter;
use super::params::{self, Bound};
use super::schema::RoleSchema;
use super::values::{Printer, lossy_text};
use crate::engines::shared::plan::Plan;
use crate::engines::sqlite::protocol::{
    self, MAX_REPLY_FRAME_BYTES, OwnedStatement, WorkerError, WorkerReply,
};

pub fn run(
    database: Connection,
    schema: &Arc<RoleSchema>,
    query: &OwnedStatement,
    output: &FrameWriter,
) -> Result<(), WorkerError> {
    let compiler = Compiler::new(database, schema, &query.sql)?;
    let original = compiler.compile("", &compiler.text)?;
    let columns = columns(&compiler, &original)?;
    let width = columns.len();
    let Bound { mut statement, notes } = params::bind(&compiler, "", original, query)?;
    output.reply(&WorkerReply::Columns { columns, notes })?;
    let mut printer = Printer::new(&compiler.source.database)?;
    let (mut rows, mut cells) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next().map_err(|error| compiler.source.failure(error, &query.sql))? {
        let mut size = 0;
        cells.clear();
        for index in 0..width {
            let (class, text) = printer.print(row.get_ref(index)?)?;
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
    schema: &Arc<RoleSchema>,
    query: &OwnedStatement,
) -> Result<Plan, WorkerError> {
    const PREFIX: &str = "EXPLAIN QUERY PLAN ";
    let compiler = Compiler::new(database, schema, &query.sql)?;
    let original = compiler.compile(PREFIX, &compiler.text)?;
    let Bound { mut statement, .. } = params::bind(&compiler, PREFIX, original, query)?;
    let (mut steps, mut plan) = (statement.raw_query(), Plan::default());
    let mut depths = HashMap::<i64, usize>::new();
    while let Some(step) = steps.next()? {
        let depth = depths.get(&step.get("parent")?).map_or(0, |parent| parent + 1);
        depths.insert(step.get("id")?, depth);
        plan.push(2 * depth, &lossy_text(step, "detail")?, "");
    }
    Ok(plan)
}

fn columns(compiler: &Compiler, statement: &Statement) -> Result<Vec<Column>, WorkerError> {
    // rusqlite panics on a name or a type that is not UTF-8, and has no other way to read them.
    let columns = catch_unwind(AssertUnwindSafe(|| statement.columns().collect::<Vec<_>>()))
        .map_err(|_| errors::name_is_not_utf8())?;
    // `*` can repeat a long name, so the names are measured before they are copied.
    let size = |it: &rusqlite::Column| it.name().len() + it.decl_type().map_or(0, str::len);
    if columns.iter().map(size).sum::<usize>() > MAX_REPLY_FRAME_BYTES {
        return Err(errors::names_too_large().into());
    }
    let column = |column: &rusqlite::Column| {
        let declared = column.decl_type().and_then(|declared| declared.split('(').next());
        let type_name = declared.unwrap_or_default().trim().to_ascii_lowercase();
        Column { name: compiler.as_written(column.name()).to_owned(), type_name }
    };
    Ok(columns.iter().map(column).collect())
}
