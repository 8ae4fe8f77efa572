//! The authorizer, which SQLite calls for each action of a statement that it compiles. Every action
//! that this file does not allow is denied.

use std::sync::{Arc, Mutex};

use dq_api::{Error, ErrorCode};
use rusqlite::Connection;
use rusqlite::ErrorCode::AuthorizationForStatementDenied;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::names::quoted;
use super::schema::{Relation, RelationKind, RoleSchema};
use super::{errors, masks};
use crate::engines::sqlite::guard::{READABLE_PRAGMAS, is_unsafe_function};
use crate::engines::sqlite::protocol::WorkerError;
use crate::hints;

#[derive(Debug, Clone)]
pub enum Denial {
    NotARead,
    Table(String),
    Column {
        table: String,
        column: String,
    },
    /// A view or an index of the file draws on a masked column.
    Masked {
        table: String,
        column: String,
    },
    Pragma(String),
}

/// A connection with an authorizer, and the reason for the authorizer's first denial.
pub struct Authorized {
    pub database: Connection,
    denial: Arc<Mutex<Option<Denial>>>,
}

impl Authorized {
    pub fn new(
        mut database: Connection,
        rule: impl Fn(AuthContext) -> Result<Authorization, Denial> + Send + 'static,
    ) -> rusqlite::Result<Self> {
        let denial = Arc::new(Mutex::new(None));
        let first = Arc::clone(&denial);
        database.authorizer(Some(move |context: AuthContext| {
            rule(context).unwrap_or_else(|denial| {
                if let Ok(mut first) = first.lock() {
                    first.get_or_insert(denial);
                }
                Authorization::Deny
            })
        }))?;
        Ok(Self { database, denial })
    }

    /// Protects the connection to the source's file. This authorizer allows every table, because a
    /// listed view may read any of them. `empty_copy` checks which tables the query itself names.
    pub fn source(database: Connection, schema: &Arc<RoleSchema>) -> rusqlite::Result<Self> {
        super::file::forbid_writes(&database)?;
        let schema = Arc::clone(schema);
        Self::new(database, move |context| match context.action {
            // The first use of `json_each` or another virtual table asks for this, but writes nothing.
            AuthAction::Update { table_name: "sqlite_master", .. } => Ok(Authorization::Ignore),
            AuthAction::Read { .. }
                if context.accessor.is_some_and(|view| view.starts_with(masks::VIEW_PREFIX)) =>
            {
                Ok(Authorization::Allow)
            }
            _ => authorize(context, &schema),
        })
    }

    pub fn take_denial(&self) -> Option<Denial> {
        self.denial.lock().ok()?.take()
    }

    pub fn failure(&self, error: rusqlite::Error, sql: &str) -> WorkerError {
        match self.take_denial() {
            Some(denial) => denial.to_error(sql).into(),
            // rusqlite denies an action by itself if it cannot pass the names to the authorizer.
            None if error.sqlite_error_code() == Some(AuthorizationForStatementDenied) => {
                errors::name_is_not_utf8().into()
            }
            None => errors::in_query(error, sql),
        }
    }

    /// Reads from a view or virtual table, to learn whether it draws on a hidden column.
    pub fn probe(&self, relation: &Relation) -> Result<(), WorkerError> {
        let sql = format!("SELECT * FROM main.{}", quoted(&relation.name));
        let tried = match relation.kind {
            RelationKind::View => self.database.prepare(&sql).map(drop),
            // A full-text index of another table reads that table only when it returns a row.
            RelationKind::Virtual => {
                self.database.prepare(&sql).and_then(|mut rows| rows.exists([]).map(drop))
            }
            RelationKind::Table | RelationKind::Internal => Ok(()),
        };
        tried.map_err(|error| self.failure(error, ""))
    }
}

pub fn authorize(context: AuthContext, schema: &RoleSchema) -> Result<Authorization, Denial> {
    match context.action {
        AuthAction::Select | AuthAction::Recursive => {}
        AuthAction::Function { function_name } if !is_unsafe_function(function_name) => {}
        AuthAction::Read { table_name, column_name } => {
            // In `temp`, a masked column's name stands for its pseudonyms.
            let is_pseudonym = |table: &Relation| {
                context.database_name == Some("temp") && table.domain_of(column_name).is_some()
            };
            let table = schema.get(table_name).filter(|it| it.hides(column_name));
            if let Some(table) = table.filter(|it| !is_pseudonym(it)) {
                return Err(Denial::of_column(table, column_name));
            }
        }
        AuthAction::Pragma { pragma_name, pragma_value } => {
            authorize_pragma(&pragma_name.to_ascii_lowercase(), pragma_value, schema)?;
        }
        _ => return Err(Denial::NotARead),
    }
    Ok(Authorization::Allow)
}

fn authorize_pragma(name: &str, argument: Option<&str>, schema: &RoleSchema) -> Result<(), Denial> {
    let describes = ["table_", "index_", "foreign_key_"].iter().any(|kind| name.starts_with(kind));
    // To any other pragma, an argument is a new value.
    if !READABLE_PRAGMAS.contains(&name) || (argument.is_some() && !describes) {
        return Err(Denial::NotARead);
    }
    let is_open = |table: &Relation| table.listed && !table.hides_any();
    let allowed = schema.unrestricted
        || !describes
        || argument.is_some_and(|table| schema.get(table).is_some_and(is_open));
    if allowed { Ok(()) } else { Err(Denial::Pragma(name.to_owned())) }
}

impl Denial {
    pub fn of_column(relation: &Relation, column: &str) -> Self {
        let (table, is_masked) = (relation.name.clone(), relation.domain_of(column).is_some());
        let column = column.to_owned();
        if is_masked { Self::Masked { table, column } } else { Self::Column { table, column } }
    }

    pub fn to_error(&self, sql: &str) -> Error {
        let (name, message, hint) = match self {
            Self::NotARead => return errors::not_a_read(),
            Self::Table(table) => (
                table.clone(),
                format!("this role may not read the table {table}"),
                "`dq schema` lists the tables that it may read".to_owned(),
            ),
            Self::Column { table, column } => (
                column.clone(),
                format!("this role may not read the column {table}.{column}"),
                format!("name only the columns that `dq schema {table}` lists, and do not use `*`"),
            ),
            Self::Masked { table, column } => (
                column.clone(),
                format!("this reads the real values of {table}.{column}, which is masked"),
                format!("read {table} itself, which gives pseudonyms"),
            ),
            Self::Pragma(pragma) => (
                format!("pragma_{pragma}"),
                format!("here pragma_{pragma} could describe what this role may not read"),
                "`dq schema TABLE` shows columns, keys and indexes".to_owned(),
            ),
        };
        let mut error = ErrorCode::PermissionDenied.because(message).with_hint(hint);
        error.cause = matches!(self, Self::Masked { .. }).then(|| hints::MASKED.into());
        match errors::offset_of(&name, sql) {
            Some(offset) => error.at(sql, offset),
            None => error,
        }
    }
}
