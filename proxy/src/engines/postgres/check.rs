//! What an operator should fix about a role and its connection.

use std::time::Duration;

use dq_api::TableName;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::connector::is_incompatible;
use super::error::SessionError;
use super::functions::FUNCTIONS;
use super::request::Request;
use super::{Postgres, definitions, guard, masks, relations, types};
use crate::engines::Finding;
use crate::engines::shared::account::tls_finding;
use crate::engines::shared::pool::Session;
use crate::query::{Row, Statement};

const WEAKNESSES: &str = include_str!("check.sql");
const TIMEOUT: Duration = Duration::from_secs(15);
const NEEDS_POSTGRES: &str = "dq needs PostgreSQL 12 or later, and a role that can read \
                              `pg_catalog`. Other servers that speak its protocol may not work";

pub(super) async fn findings(engine: &Postgres) -> Vec<Finding> {
    let connector = &engine.pool.connector;
    let (mut connection, facts) = match connector.connect_to_any_host().await {
        Ok(connected) => connected,
        Err(cause) if is_incompatible(&cause) => {
            return vec![Finding::fault(format!("{cause:#}"), NEEDS_POSTGRES)];
        }
        Err(cause) => return vec![connector.account.login_finding(&cause, remedy(&cause))],
    };
    let route = connection.route();
    let mut findings =
        Vec::from_iter(tls_finding(&route.host, route.tls.is_some(), &connector.address.tls));
    if facts.holds_store {
        let problem = "the database holds dq's own store, so dq refuses to query it";
        findings.push(Finding::fault(problem, "give the store a database of its own"));
    }
    if facts.superuser {
        findings.push(connector.account.superuser_finding());
    }
    let inspection = inspect(engine, &mut connection, facts.superuser, &mut findings);
    let outcome = timeout(TIMEOUT, inspection).await;
    if let Err(cause) = outcome.unwrap_or_else(|late| Err(SessionError::Io(late.into()))) {
        let remedy = match &cause {
            SessionError::Server(error) if error.is_incompatibility() => NEEDS_POSTGRES,
            _ => "see the database's own log",
        };
        findings.push(Finding::fault(format!("cannot read the catalog: {cause}"), remedy));
    }
    connection.close().await;
    findings
}

/// Runs each statement that dq uses on the catalog, so that one which the server lacks is found now.
async fn inspect(
    engine: &Postgres,
    connection: &mut Connection,
    is_superuser: bool,
    findings: &mut Vec<Finding>,
) -> Result<(), SessionError> {
    let allow_functions = &engine.functions.allowed;
    let mut unmatched: Vec<_> = allow_functions.iter().collect();
    let read = for_each_row(connection, Statement { sql: FUNCTIONS, params: &[] }, |cells| {
        let [schema, name, ..] = *cells else { return };
        let function = TableName { catalog: None, schema: Some(schema.into()), name: name.into() };
        unmatched.retain(|entry| !entry.may_be(&function));
    });
    read.await?;
    let useless = |entry| useless_entry(entry, unmatched.contains(&entry));
    findings.extend(allow_functions.iter().filter_map(useless));

    for_each_row(connection, Statement { sql: types::TYPES, params: &[] }, |_| {}).await?;
    let no_tables = Statement { sql: relations::RELATIONS, params: &["{}".to_owned().into()] };
    for_each_row(connection, no_tables, |_| {}).await?;
    let no_names = Statement { sql: definitions::DEFINITIONS, params: &definitions::params(&[]) };
    for_each_row(connection, no_names, |_| {}).await?;

    if !engine.masks.rules.is_empty() {
        let opaque = Statement { sql: masks::OPAQUE, params: &[] };
        let read = for_each_row(connection, opaque, |cells| {
            let [kind, objects] = *cells else { return };
            findings.push(masks::opaque_warning(kind, objects));
        });
        read.await?;
    }
    // A superuser has every weakness, and has been reported already.
    if !is_superuser {
        let read = for_each_row(connection, Statement { sql: WEAKNESSES, params: &[] }, |cells| {
            let [kind, objects] = *cells else { return };
            findings.extend(weakness(kind, objects, engine.row_security));
        });
        read.await?;
    }
    Ok(())
}

async fn for_each_row(
    connection: &mut Connection,
    statement: Statement<'_>,
    mut take: impl FnMut(&[&str]),
) -> Result<(), SessionError> {
    let request = Request::fixed(statement.sql, Instant::now() + TIMEOUT);
    connection.send(Request { params: statement.params, ..request }).await?;
    connection.fields(statement).await?;
    let mut row = Row::default();
    while connection.next_row(&mut row).await? {
        take(&row.cells().flatten().collect::<Vec<_>>());
    }
    Ok(())
}

/// A warning, if this entry of `allow_functions` allows nothing.
fn useless_entry(entry: &TableName, is_unmatched: bool) -> Option<Finding> {
    let (cause, remedy) = match guard::why_always_refused(&entry.name.to_lowercase()) {
        Some(reason) => (
            format!("cannot be allowed: it {reason}"),
            "remove the entry. The database's owner can put the call in a view",
        ),
        None if is_unmatched => {
            ("is not a function of this database".into(), "correct the entry, or remove it")
        }
        None => return None,
    };
    Some(Finding::warning(format!("{entry} in `allow_functions` {cause}"), remedy))
}

/// What to do about a login that the server refused.
fn remedy(cause: &anyhow::Error) -> Option<&'static str> {
    let Some(SessionError::Server(error)) = cause.downcast_ref() else { return None };
    Some(match error.sqlstate.as_str() {
        "28P01" => "check the role's `user` and its password",
        "28000" => "check that the role exists with LOGIN, and that pg_hba.conf lets it in",
        "3D000" => "check the database's name in the URL",
        "42501" => "GRANT CONNECT on the database to the role",
        _ => "see the database's own log",
    })
}

fn weakness(kind: &str, objects: &str, row_security: bool) -> Option<Finding> {
    let (problem, remedy) = match kind {
        "writes" => ("can write to", "REVOKE everything but SELECT"),
        "creates" => ("can create objects in", "REVOKE CREATE, from PUBLIC too"),
        "administers" => (
            "has an administrator's powers, through",
            "use a role without CREATEROLE, CREATEDB or REPLICATION that cannot become a superuser",
        ),
        "bypasses" => (
            "bypasses row security:",
            "ALTER ROLE … NOBYPASSRLS, and use a role that owns no table",
        ),
        "files" => ("can read or write the server's files, through", "REVOKE that from the role"),
        "no_barrier" => (
            "can learn of the rows that a view filters out, through",
            "ALTER VIEW … SET (security_barrier = true)",
        ),
        "reads_nothing" => {
            let remedy = "GRANT USAGE on a schema, and SELECT on its tables";
            return Some(Finding::warning("the role can read no table", remedy));
        }
        "no_caller_functions" if row_security => {
            let problem = "`row_security` is on, but the database has no dq.subject()";
            return Some(Finding::warning(problem, "run deploy/postgres/row-security.sql in it"));
        }
        _ => return None,
    };
    Some(Finding::warning(format!("the role {problem} {objects}"), remedy))
}
