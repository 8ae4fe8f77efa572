//! Turns pseudonyms into values and back, as the source's revealing login.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::Error;
use dq_api::masks::{Domain, HASH_DIGITS, Pseudonym};

use super::facts::if_present;
use super::names;
use crate::engines::masks::{MaskedSource, Revealed, key_is_missing, no_reveal_login, not_set_up};
use crate::engines::mysql::connection::Transaction;
use crate::engines::mysql::error::{self, SessionError};
use crate::engines::mysql::guard::text_literal;
use crate::engines::mysql::{Lease, MySql};
use crate::query::{Deadline, Row};

pub async fn values(
    source: &MaskedSource,
    wanted: &BTreeSet<Pseudonym>,
    deadline: Deadline,
) -> Result<BTreeMap<Pseudonym, String>, Error> {
    let read = async {
        let (mut lease, store) = begin(source, deadline).await?;
        let views = format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = '{store}'"
        );
        let (mut revealed, mut row) = (Revealed::default(), Row::default());
        for [view] in lease.fetch(&views).await? {
            // A column's view is named `reveal_DOMAIN_NUMBER`.
            let name = view.strip_prefix("reveal_").and_then(|rest| rest.rsplit_once('_'));
            let Some((domain, _)) = name else { continue };
            let wanted = wanted.iter().filter(|it| it.domain().as_str() == domain);
            let list = wanted.map(|it| format!("'{it}'")).collect::<Vec<_>>().join(",");
            if list.is_empty() {
                continue;
            }
            let view = names::quoted(&names::table(&store, &view));
            let sql =
                format!("SELECT DISTINCT pseudonym, value FROM {view} WHERE pseudonym IN ({list})");
            if_present(lease.start(&sql).await)?.ok_or_else(not_set_up)?;
            while lease.next_row(&mut row).await? {
                revealed.add(&row)?;
            }
        }
        lease.quit().await;
        Ok(revealed.values)
    };
    read.await.map_err(|cause| error::for_caller(cause, "", deadline))
}

pub async fn pseudonym(
    source: &MaskedSource,
    domain: &Domain,
    value: &str,
    deadline: Deadline,
) -> Result<Pseudonym, Error> {
    let read = async {
        let (mut lease, store) = begin(source, deadline).await?;
        let sql = format!(
            "SELECT LEFT(SHA2(CONCAT(outer_key, UNHEX(SHA2(CONCAT(inner_key, CAST({} AS BINARY)), 256))), 256),
                {HASH_DIGITS}) FROM {store}.reveal_key",
            text_literal(&format!("{domain}:{value}"))
        );
        // `fetch` would put the statement, with the value, in its error.
        let mut found = None;
        let keep = |[digits]: [String; 1]| {
            found = format!("{domain}_{digits}").parse().ok();
            Ok(())
        };
        lease.for_each_row(&sql, keep).await?;
        lease.quit().await;
        Ok(found.ok_or_else(key_is_missing)?)
    };
    read.await.map_err(|cause| error::for_caller(cause, "", deadline))
}

/// Also returns the name of the database that holds the login's views.
async fn begin(source: &MaskedSource, deadline: Deadline) -> Result<(Lease, String), SessionError> {
    let engine = source.reveal.as_ref().and_then(|login| MySql::outside_database(login).ok());
    let engine = engine.ok_or_else(no_reveal_login)?;
    let mut lease = engine.lease(&Transaction::own(deadline)).await?;
    let store = names::store(engine.database());
    let key = lease.execute(&format!("SELECT 1 FROM {store}.reveal_key")).await;
    if_present(key)?.ok_or_else(not_set_up)?;
    Ok((lease, store))
}
