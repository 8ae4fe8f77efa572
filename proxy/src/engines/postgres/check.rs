//! What an operator should fix about a role and its connection.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connector::Connector;
use super::error::SessionError;
use super::request::Request;
use crate::engines::Finding;
use crate::engines::shared::account::tls_finding;
use crate::engines::shared::pool::Session;
use crate::query::Row;

const WEAKNESSES: &str = include_str!("check.sql");
const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn findings(connector: &Connector, row_security: bool) -> Vec<Finding> {
    let (mut connection, facts) = match connector.connect_to_any_host().await {
        Ok(connected) => connected,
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
        // Every other weakness follows from this one.
        findings.push(connector.account.superuser_finding());
    } else {
        let note = |row: &Row| {
            let mut cells = row.cells().flatten();
            let found = cells.next().zip(cells.next());
            findings
                .extend(found.and_then(|(kind, objects)| weakness(kind, objects, row_security)));
        };
        let read = async {
            connection.send(Request::fixed(WEAKNESSES, Instant::now() + TIMEOUT)).await?;
            connection.for_each_row(note).await
        };
        let read =
            timeout(TIMEOUT, read).await.unwrap_or_else(|late| Err(SessionError::Io(late.into())));
        if let Err(cause) = read {
            let problem = format!("cannot read the role's privileges: {cause}");
            findings.push(Finding::fault(problem, "let the role read `pg_catalog`"));
        }
    }
    connection.close().await;
    findings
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
