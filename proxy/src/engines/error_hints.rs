//! Improves the error of a query that has started, with what the catalogs show.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dq_api::schema::Table;
use dq_api::{Error, ErrorCode, RoleName, SourceName, TableName};
use futures_util::future::join_all;

use super::Engines;
use super::registry::RoleEngine;
use super::stages::Query;
use crate::hints::{self, MissingKind};
use crate::policy::Grant;
use crate::query::Work;

/// An error waits no longer than this for a catalog.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(3);

/// It can read catalogs, but cannot run the query.
pub struct ErrorHints(pub(super) Arc<Query>);

/// Why a query could not read something that it named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    /// The role may not read a table or a column.
    Denied,
    /// A table does not exist, or the role cannot tell that it does.
    NotFound,
}

impl ErrorHints {
    pub fn grant(&self) -> &Grant {
        &self.0.grant
    }

    /// Adds a hint from the query's SQL and, for an error about a name, from the role's catalog.
    pub async fn improve(&self, error: Error) -> Error {
        let Query { input, role, tables, .. } = &*self.0;
        let (dialect, sql) = (role.engine_type.hints, &input.request.sql);
        if matches!(input.work, Work::Schema(_)) || is_explained(&error) {
            return error;
        }
        let error = hints::from_text(error, dialect, sql);
        if hints::needs_schema(&error, dialect)
            && let Some(visible) = self.visible_to(role).await
        {
            return hints::from_schema(error, dialect, sql, tables, &visible);
        }
        error
    }

    pub fn unreadable(&self, error: &Error) -> Option<Unreadable> {
        let dialect = self.0.role.engine_type.hints;
        let missing = dialect.missing_kind(error);
        match error.code {
            _ if is_explained(error) => None,
            ErrorCode::PermissionDenied if dialect.denied_table(error).is_some() => {
                Some(Unreadable::NotFound)
            }
            ErrorCode::PermissionDenied => Some(Unreadable::Denied),
            ErrorCode::NotFound => Some(Unreadable::NotFound),
            _ => (missing == Some(MissingKind::Table)).then_some(Unreadable::NotFound),
        }
    }

    /// The position of the first of `roles` that can read what the query's own role could not.
    pub async fn first_reader<'a>(
        &self,
        engines: &Engines,
        roles: impl IntoIterator<Item = (&'a SourceName, &'a RoleName)>,
    ) -> Option<usize> {
        let Query { input, role, .. } = &*self.0;
        let others = roles.into_iter().map(|(source, role)| engines.role(source, role));
        let others: Vec<_> = others.collect::<Option<_>>().filter(|it: &Vec<_>| !it.is_empty())?;
        let (own, named) = (self.visible_to(role).await?, self.named_tables());
        let (dialect, sql) = (role.engine_type.hints, &input.request.sql);
        let catalogs = join_all(others.into_iter().map(|other| self.visible_to(other))).await;
        catalogs.iter().position(|other| {
            other.as_ref().is_some_and(|other| hints::reads_more(dialect, sql, &named, &own, other))
        })
    }

    fn named_tables(&self) -> BTreeSet<TableName> {
        match &self.0.input.work {
            Work::Schema(wanted) => wanted.tables.iter().map(|it| it.as_str().into()).collect(),
            _ => self.0.tables.clone(),
        }
    }

    async fn visible_to(&self, role: &RoleEngine) -> Option<Arc<Vec<Table>>> {
        let named = self.named_tables();
        let names: Vec<_> = named.iter().map(|table| table.name.as_str()).collect();
        let recent = role.catalog.for_hints(&*role.engine, self.0.job(), &names);
        tokio::time::timeout(CATALOG_TIMEOUT, recent).await.ok()?.ok()
    }
}

fn is_explained(error: &Error) -> bool {
    error.cause.as_deref() == Some(hints::MASKED)
}
