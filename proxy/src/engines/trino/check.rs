//! The findings of `dq-proxy check`: what an operator should fix about a user and its connection.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures_util::{StreamExt, stream};
use tokio::time::timeout_at;

use super::coordinator::Coordinator;
use super::error::Failure;
use super::guard::quote_name;
use super::relations::{CATALOGS_AT_ONCE, catalogs};
use super::session::Session;
use crate::engines::Finding;
use crate::engines::shared::account::tls_finding;
use crate::engines::shared::error::no_answer;
use crate::query::Deadline;

/// For the login, and again for all the catalogs together.
const TIMEOUT: Duration = Duration::from_secs(20);
const RULES: &str = "see `Access rules` in docs/trino.md";

pub async fn findings(coordinator: &Arc<Coordinator>) -> Vec<Finding> {
    let Coordinator { address, account, .. } = &**coordinator;
    let session = || Session::new(coordinator, None, None, Deadline::after(TIMEOUT));
    let login = session();
    let listed = in_time(&login, async {
        session().begin().await?.roll_back().await?;
        catalogs(&login).await
    });
    let catalogs = match listed.await {
        Ok(catalogs) => catalogs,
        Err(failure) => {
            let remedy = remedy(&failure);
            let cause =
                if let Failure::Unreachable(cause) = failure { cause } else { anyhow!(failure) };
            return vec![account.login_finding(&cause, remedy)];
        }
    };
    let mut findings =
        Vec::from_iter(tls_finding(&address.host, address.is_encrypted(), &address.tls));
    if address.tls.certificate_file.is_none() && matches!(account.password().await, Ok(None)) {
        findings.push(Finding::warning(
            format!(
                "Trino accepts {} without a password, so anyone who reaches it can go past dq",
                account.user
            ),
            "turn on password authentication in Trino, and give the role its password",
        ));
    }
    if let Some(home) = address.home.catalog.as_ref().filter(|home| !catalogs.contains(home)) {
        let problem =
            format!("the catalog {home} does not exist, or {} may not use it", account.user);
        findings.push(Finding::fault(problem, format!("check the URL, and {RULES}")));
    }
    let session = &session();
    let checks =
        catalogs.into_iter().map(|name| async move { check_catalog(session, &name).await });
    let found: Vec<_> = stream::iter(checks).buffered(CATALOGS_AT_ONCE).collect().await;
    findings.extend(found.into_iter().flatten());
    findings
}

async fn check_catalog(session: &Arc<Session>, catalog: &str) -> Option<Finding> {
    let Coordinator { address, account, .. } = &*session.coordinator;
    let (home, quoted) = (&address.home, quote_name(catalog));
    let list = format!("SHOW SCHEMAS FROM {quoted}");
    let schemas: Vec<_> = match in_time(session, session.fetch::<[String; 1]>(&list)).await {
        Ok(rows) => rows.into_iter().flatten().filter(|it| it != "information_schema").collect(),
        Err(failure) => {
            let problem = format!("the catalog {catalog} cannot be listed: {failure}");
            return Some(Finding::warning(problem, "see Trino's own log"));
        }
    };
    let own = home.schema.as_ref().filter(|_| home.catalog.as_deref() == Some(catalog));
    if let Some(own) = own.filter(|own| !schemas.contains(own)) {
        let problem = format!(
            "the schema {catalog}.{own} does not exist, or {} may not use it",
            account.user
        );
        return Some(Finding::warning(problem, format!("check the URL, and {RULES}")));
    }
    // Trino checks the user's rights for this statement, and does not run it.
    let table = format!("{quoted}.{}.dq_check", quote_name(own.or(schemas.first())?));
    let probe = format!("EXPLAIN (TYPE VALIDATE) CREATE TABLE {table} AS SELECT 1 AS n");
    in_time(session, session.fetch::<[bool; 1]>(&probe)).await.ok()?;
    let problem =
        format!("{} may create tables in {catalog}, so only dq stops its writes", account.user);
    Some(Finding::warning(problem, format!("make the catalog read-only for it: {RULES}")))
}

async fn in_time<T>(
    session: &Session,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout_at(session.deadline.at, work).await.unwrap_or_else(|_| Err(no_answer().into()))
}

/// What to do about a login that the server refused.
fn remedy(failure: &Failure) -> Option<&'static str> {
    Some(match failure {
        Failure::Status(status, _) if matches!(status.as_u16(), 401 | 403) => {
            "check the role's `user` and password; Trino takes a password only over TLS"
        }
        Failure::Status(..) => "check that the URL leads to a Trino coordinator, and see its log",
        Failure::Server(_) => {
            "let the user run queries and set `query_max_run_time`: see `Access rules` in docs/trino.md"
        }
        Failure::Unreachable(_) | Failure::Refused(_) => return None,
    })
}
