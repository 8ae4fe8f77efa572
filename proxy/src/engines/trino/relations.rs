//! Lists the tables of every catalog that the role may use.
//!
//! Each catalog is a system of its own, which can be slow or down. So each is asked separately, and
//! one that fails or falls behind is left out and named.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use dq_api::TableName;
use dq_api::schema::{Table, TableColumn, TableKind};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::address::Home;
use super::definitions::could_run;
use super::error::Failure;
use super::guard::quote_name;
use super::metadata::{self, Described, Wanted};
use super::session::Session;
use crate::engines::catalog::{Relations, Scope};

pub const CATALOGS_AT_ONCE: usize = 8;
/// Once there is something to show, the listing ends if no catalog answers for this long. A busy
/// cluster gets as long again as it has taken so far.
const STRAGGLER_TIMEOUT: Duration = Duration::from_secs(2);

/// The catalogs that hold data. The URL's comes first.
pub async fn catalogs(session: &Arc<Session>) -> Result<Vec<String>, Failure> {
    let home = session.coordinator.address.home.catalog.as_ref();
    let listed = session.fetch::<[String; 1]>("SHOW CATALOGS").await?.into_iter().flatten();
    let mut names: Vec<_> = listed.filter(|name| name != "system" || Some(name) == home).collect();
    names.sort_by_key(|name| Some(name) != home);
    Ok(names)
}

pub async fn read(session: &Arc<Session>, scope: Scope<'_>) -> Result<Relations, Failure> {
    let home = &session.coordinator.address.home;
    let started = Instant::now();
    let give_up = started + session.deadline.remaining() / 2;
    let names = match scope {
        Scope::All => Vec::new(),
        Scope::Named(names) => names.iter().map(|name| name.to_lowercase()).collect(),
    };
    let (wanted, bytes) =
        (&Wanted { names, comments: true, ..Wanted::default() }, &AtomicUsize::new(0));
    let catalogs = catalogs(session).await?;
    let mut unlisted: BTreeSet<_> = catalogs.iter().cloned().collect();
    let mut awaited =
        catalogs.first().filter(|first| home.catalog.as_ref() == Some(first)).cloned();
    let reads = catalogs.into_iter().map(|catalog| async move {
        let outcome = metadata::read(session, &catalog, wanted, bytes).await;
        (catalog, outcome)
    });
    let mut reads = stream::iter(reads).buffer_unordered(CATALOGS_AT_ONCE);
    let mut tables = Vec::new();
    loop {
        let can_end = awaited.is_none() && !tables.is_empty();
        let wait = STRAGGLER_TIMEOUT.max(started.elapsed());
        let until = if can_end { give_up.min(Instant::now() + wait) } else { give_up };
        let Ok(Some((catalog, outcome))) = timeout_at(until, reads.next()).await else { break };
        awaited.take_if(|awaited| *awaited == catalog);
        match outcome {
            Ok(found) => {
                unlisted.remove(&catalog);
                tables.extend(found.into_iter().map(|(name, found)| table(name, found, home)));
            }
            Err(cause @ Failure::Server(_)) => {
                tracing::warn!(catalog, %cause, "cannot list a catalog")
            }
            Err(other) => return Err(other),
        }
    }
    drop(reads);
    for table in &mut tables {
        if let Some(sql) = &table.definition
            && !could_run(session, sql).await
        {
            table.definition = None;
        }
    }
    tables.sort_by_cached_key(|Table { full_name: it, .. }| {
        (
            it.catalog != home.catalog,
            it.catalog != home.catalog || it.schema != home.schema,
            it.clone(),
        )
    });
    Ok(Relations::collect(tables)?.without_catalogs(unlisted))
}

fn table(full_name: TableName, described: Described, home: &Home) -> Table {
    let columns = described.columns.into_values().map(|column| TableColumn {
        name: quote_name(&column.name),
        type_name: column.type_name,
        type_detail: None,
        nullable: column.nullable,
        comment: column.comment,
        values: Vec::new(),
        mask: None,
    });
    Table {
        name: home.spell(&full_name),
        full_name,
        kind: described.kind.unwrap_or(TableKind::Table),
        rows: None,
        comment: described.comment,
        columns: columns.collect(),
        primary_key: Vec::new(),
        foreign_keys: Vec::new(),
        referenced_by: Vec::new(),
        indexes: Vec::new(),
        usage: Vec::new(),
        definition: described.sql,
    }
}
