//! What an operator should mend about a role and the way to it.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connector::{Connector, SUPERUSER_REMEDY};
use super::failure::Failure;
use super::request::Request;
use crate::engines::net::TlsFailed;
use crate::engines::pool::Session;
use crate::engines::{Finding, Row};

const WEAKNESSES: &str = include_str!("check.sql");
const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn findings(connector: &Connector, row_security: bool) -> Vec<Finding> {
    let (mut connection, standing) = match connector.reach().await {
        Ok(reached) => reached,
        Err(cause) => return vec![no_login(&connector.user, &cause)],
    };
    let route = connection.route();
    let mut findings =
        Vec::from_iter(route.host.exposure(route.tls.is_some(), &connector.address.tls));
    if standing.holds_store {
        let problem = "the database holds dq's own store, so dq refuses to query it";
        findings.push(Finding::fault(problem, "give the store a database of its own"));
    }
    if standing.superuser {
        // Every other weakness follows from this one.
        findings.push(superuser(connector));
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
            timeout(TIMEOUT, read).await.unwrap_or_else(|late| Err(Failure::Link(late.into())));
        if let Err(cause) = read {
            let problem = format!("cannot read the role's privileges: {cause}");
            findings.push(Finding::fault(problem, "let the role read `pg_catalog`"));
        }
    }
    connection.close().await;
    findings
}

fn no_login(user: &str, cause: &anyhow::Error) -> Finding {
    let remedy = match cause.downcast_ref() {
        Some(Failure::Server(error)) => match error.sqlstate.as_str() {
            "28P01" => "check the role's `user` and its password",
            "28000" => "check that the role exists with LOGIN, and that pg_hba.conf lets it in",
            "3D000" => "check the database's name in the URL",
            "42501" => "GRANT CONNECT on the database to the role",
            _ => "see the database's own log",
        },
        _ if cause.is::<TlsFailed>() => {
            "check `sslmode` and `sslrootcert`, and that the certificate's subjectAltName has this host"
        }
        _ => "check the URL and the role's password setting, and that the server can be reached",
    };
    Finding::fault(format!("cannot log in as {user}: {cause:#}"), remedy)
}

fn superuser(connector: &Connector) -> Finding {
    let user = &connector.user;
    if connector.allow_superuser {
        let problem = format!("{user} is a superuser, so the database holds nothing back");
        Finding::warning(
            problem,
            "log in as a role that can only read, and remove `allow_superuser`",
        )
    } else {
        Finding::fault(
            format!("{user} is a superuser, so dq refuses its queries"),
            SUPERUSER_REMEDY,
        )
    }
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
