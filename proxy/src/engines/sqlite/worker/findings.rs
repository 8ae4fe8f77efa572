//! The problems that `dq-proxy check` reports of a file that dq can open.

use std::sync::Arc;

use rusqlite::Connection;

use super::authorizer::Authorized;
use super::schema::RoleSchema;
use super::temporary_files;
use crate::engines::Finding;
use crate::engines::sqlite::protocol::{RoleAccess, WorkerError};

/// A file can have thousands of broken views, which are likely to share a cause.
const MAX_UNREADABLE: usize = 100;

pub fn all(
    database: Connection,
    schema: &Arc<RoleSchema>,
    access: &RoleAccess,
) -> Result<Vec<Finding>, WorkerError> {
    let unknown = access.tables.iter().filter(|name| *name != "*" && schema.get(name).is_none());
    let unknown = unknown.map(|name| {
        let problem = format!("tables: there is no table or view named `{name}`");
        Finding::fault(problem, "fix its spelling, without quotes, or take it out")
    });
    let source = Authorized::source(database, schema)?;
    let unreadable = schema.listed().filter(|it| !it.hides_any()).filter_map(|relation| {
        let Err(WorkerError::ForCaller(error)) = source.probe(relation) else { return None };
        let problem = format!("`{}` cannot be read: {}", relation.name, error.message);
        Some(Finding::warning(problem, "fix its definition, or leave it out of `tables`"))
    });
    Ok(unknown.chain(unreadable.take(MAX_UNREADABLE)).chain(temporary_files::finding()).collect())
}
