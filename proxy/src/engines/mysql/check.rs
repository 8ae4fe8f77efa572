//! The findings of `dq-proxy check`: what an operator should fix about an account and its
//! connection.

use std::time::Duration;

use dq_api::TableName;
use tokio::time::timeout;

use super::connection::Connection;
use super::connector::Connector;
use super::error::SessionError;
use super::grants::AccountGrants;
use super::guard::why_always_refused;
use super::version::SUPPORTED;
use super::{STORED_FUNCTIONS, masks, server, views, weaknesses};
use crate::engines::Finding;
use crate::engines::shared::account::tls_finding;
use crate::engines::shared::pool::Session;

const CATALOG_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn findings(connector: &Connector, allow_functions: &[TableName]) -> Vec<Finding> {
    let (mut connection, grants) = match connector.connect_and_read_grants().await {
        Ok(connected) => connected,
        Err(cause) => return vec![connector.account.login_finding(&cause, remedy(&cause))],
    };
    let address = &connector.address;
    let mut findings =
        Vec::from_iter(tls_finding(&address.host, connection.encrypted, &address.tls));
    let version = &connection.server.version;
    if !version.is_supported() {
        findings.push(Finding::warning(format!("{version} is not supported"), SUPPORTED));
    }
    let catalog = read_catalog(&mut connection, &grants, connector.uses_masks);
    match timeout(CATALOG_TIMEOUT, catalog).await {
        Ok(Ok(warnings)) => findings.extend(warnings),
        Ok(Err(cause)) => {
            findings.push(Finding::fault(format!("cannot read the catalog: {cause}"), SUPPORTED));
        }
        Err(_) => findings.push(Finding::warning(
            format!("the views were not checked within {CATALOG_TIMEOUT:?}"),
            "see `Views that filter rows` in docs/mysql.md",
        )),
    }
    connection.close().await;
    findings.extend(allow_functions.iter().filter_map(|function| {
        let why = why_always_refused(&function.name)?;
        let problem = format!("`allow_functions` cannot allow {function}, because it {why}");
        Some(Finding::warning(problem, "remove it from the list"))
    }));
    if grants.make_superuser() {
        // Every other weakness follows from this one.
        findings.push(connector.account.superuser_finding());
    } else {
        findings.extend(weaknesses::findings(&grants));
    }
    findings
}

/// Runs the kinds of statement that queries need, and warns of what can leak hidden rows or values.
async fn read_catalog(
    connection: &mut Connection,
    grants: &AccountGrants,
    has_masks: bool,
) -> Result<Vec<Finding>, SessionError> {
    server::begin(connection, CATALOG_TIMEOUT, u64::MAX).await?;
    connection.execute(STORED_FUNCTIONS).await?;
    connection.execute("PREPARE dq FROM 'SELECT 1'").await?;
    let mut warnings =
        Vec::from_iter(views_finding(&views::that_may_leak(connection, grants).await?));
    if has_masks {
        warnings.extend(masks::opaque_objects(connection).await?);
    }
    Ok(warnings)
}

fn views_finding(views: &[String]) -> Option<Finding> {
    let names = weaknesses::list(views.iter().map(String::as_str));
    let problem =
        format!("a caller's expression can see any rows that these views filter out: {names}");
    let remedy = "end each view that hides rows with LIMIT 18446744073709551615; \
        ALGORITHM=TEMPTABLE is not enough";
    (!views.is_empty()).then(|| Finding::warning(problem, remedy))
}

/// What to do about a login that the server refused.
fn remedy(cause: &anyhow::Error) -> Option<&'static str> {
    let Some(SessionError::Server(error)) = cause.downcast_ref() else { return None };
    Some(match error.number {
        1045 | 1698 | 1130 => {
            "check the role's `user` and password, and the account's host and REQUIRE clause"
        }
        1044 | 1049 => "check the database's name in the URL, and GRANT SELECT in it",
        3159 => "the server requires TLS: add `sslmode=verify-full` to the URL",
        _ if error.shows_unsupported_server() => SUPPORTED,
        _ => "see the database's own log",
    })
}
