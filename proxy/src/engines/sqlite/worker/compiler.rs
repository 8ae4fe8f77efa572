//! Compiles the caller's statement as the role. No text reaches the source's connection until the
//! empty copy has accepted that very text.

use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Statement};

use super::authorizer::Authorized;
use super::empty_copy::EmptyCopy;
use super::fence::{Fences, check_joins};
use super::names::Names;
use super::schema::{RelationKind, RoleSchema};
use super::{errors, schema_table};
use crate::engines::sqlite::guard::lexemes;
use crate::engines::sqlite::protocol::WorkerError;

pub struct Compiler<'a> {
    pub source: Authorized,
    pub schema: &'a RoleSchema,
    /// `None` if the role may read everything.
    copy: Option<EmptyCopy>,
    /// The statement as the caller wrote it. Errors point into it.
    sql: &'a str,
    /// The statement with its names directed to the role's fences and schema table. It ends with
    /// as many bytes as `sql` has, each at the same distance from the end.
    pub text: String,
}

impl<'a> Compiler<'a> {
    pub fn new(
        database: Connection,
        schema: &'a Arc<RoleSchema>,
        sql: &'a str,
    ) -> Result<Self, WorkerError> {
        // Some pragmas act as they are compiled, and SQLite never asks the authorizer about VACUUM.
        if !lexemes(sql).first().is_some_and(|verb| verb.is_any(&["SELECT", "WITH", "VALUES"])) {
            return Err(errors::not_a_read().into());
        }
        if schema.unrestricted {
            let source = Authorized::source(database, schema)?;
            return Ok(Self { source, schema, copy: None, sql, text: sql.into() });
        }
        let names = Names::in_sql(sql);
        let fences = Fences::for_query(schema, &names);
        let copy = EmptyCopy::build(&database, schema, &names, &fences)?;
        if schema_table::is_wanted(&names) {
            schema_table::fill(&database, schema)?;
        }
        let mut views = schema.listed_among(&names).filter(|it| it.kind == RelationKind::View);
        if let Some(denial) = views.find_map(|view| check_joins(view, schema, &database)) {
            return Err(denial.to_error(sql).into());
        }
        fences.create(&database, sql)?;
        let source = Authorized::source(database, schema)?;
        for table in schema.listed_among(&names).filter(|it| it.kind == RelationKind::Virtual) {
            source.probe(table)?;
        }
        let text = schema_table::substitute(&fences.redirect(sql), &names);
        Ok(Self { source, schema, copy: Some(copy), sql, text })
    }

    /// Compiles [`Self::text`], or a text made from it. `prefix` is empty or a form of EXPLAIN.
    pub fn compile(&self, prefix: &str, text: &str) -> Result<Statement<'_>, WorkerError> {
        if let Some(copy) = &self.copy {
            copy.check(text, self.sql)?;
        }
        let (database, text) = (&self.source.database, format!("{prefix}{text}"));
        // By default SQLite reads a misspelled "column" as a string. That is allowed only for the
        // sake of an old view that relies on it.
        let allow_quoted_strings =
            |on| database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, on);
        allow_quoted_strings(false)?;
        let mut prepared = database.prepare(&text);
        if prepared.as_ref().is_err_and(|error| is_quoted_string_of_a_view(error, self.sql)) {
            allow_quoted_strings(true)?;
            prepared = database.prepare(&text);
        }
        let statement = prepared.map_err(|error| self.source.failure(error, self.sql))?;
        if statement.readonly() { Ok(statement) } else { Err(errors::not_a_read().into()) }
    }

    /// SQLite names a column after the text of its expression. This gives the caller's own text.
    pub fn as_written<'n>(&'n self, name: &'n str) -> &'n str {
        if self.text == self.sql || self.sql.contains(name) {
            return name;
        }
        let prefix = self.text.len() - self.sql.len();
        let start = self.text.find(name).and_then(|at| at.checked_sub(prefix));
        start.and_then(|start| self.sql.get(start..start + name.len())).unwrap_or(name)
    }
}

fn is_quoted_string_of_a_view(error: &rusqlite::Error, sql: &str) -> bool {
    let message = errors::message(error);
    let quoted =
        message.strip_prefix("no such column: ").and_then(|rest| rest.rsplit_once(" - should"));
    quoted.is_some_and(|(quoted, _)| !sql.contains(quoted))
}
