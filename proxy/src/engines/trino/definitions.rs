//! What a table or view consists of and draws on, as far as Trino shows it to the role.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use dq_api::TableName;
use futures_util::{StreamExt, stream};

use super::address::Home;
use super::error::Failure;
use super::guard::{self, names_tables_in_full};
use super::metadata::{self, Described, Wanted};
use super::relations::CATALOGS_AT_ONCE;
use super::session::Session;
use crate::engines::catalog::{Content, DefinedColumn, Definition};

pub async fn read(
    session: &Arc<Session>,
    names: &[TableName],
) -> Result<Vec<Option<Definition>>, Failure> {
    let home = &session.coordinator.address.home;
    let names: Vec<_> = names.iter().map(|name| home.complete(name)).collect();
    let mut by_catalog = BTreeMap::<String, Wanted>::new();
    for name in &names {
        if let TableName { catalog: Some(catalog), schema: Some(schema), name } = name.clone() {
            let wanted = by_catalog.entry(catalog).or_default();
            wanted.schemas.push(schema);
            wanted.names.push(name);
        }
    }
    let bytes = &AtomicUsize::new(0);
    let reads = by_catalog.into_iter().map(|(catalog, wanted)| async move {
        metadata::read(session, &catalog, &wanted, bytes).await
    });
    let (mut reads, mut found) =
        (stream::iter(reads).buffer_unordered(CATALOGS_AT_ONCE), BTreeMap::new());
    while let Some(outcome) = reads.next().await {
        match outcome {
            Ok(tables) => found.extend(tables),
            Err(failure)
                if matches!(failure.name(), Some("CATALOG_NOT_FOUND" | "PERMISSION_DENIED")) => {}
            Err(failure) => return Err(failure),
        }
    }
    let mut definitions = Vec::new();
    for name in &names {
        let mut found = found.get(name).map(|described| definition(name, described));
        if let Some(Definition {
            content: Content::View { sql, .. }, reads_unseen_columns, ..
        }) = &mut found
        {
            *reads_unseen_columns = !could_run(session, sql).await;
        }
        definitions.push(found);
    }
    Ok(definitions)
}

/// Whether the role itself may read all that a view's query names. Trino checks that without running it.
pub async fn could_run(session: &Arc<Session>, sql: &str) -> bool {
    let check = format!("EXPLAIN (TYPE VALIDATE)\n{sql}");
    names_tables_in_full(sql)
        && guard::vet(sql, &Home::default()).is_ok()
        && session.fetch::<[bool; 1]>(&check).await.is_ok()
}

fn definition(name: &TableName, Described { kind, sql, columns, .. }: &Described) -> Definition {
    let content = match (kind, sql, name.name.rsplit_once('$')) {
        // A table such as `orders$files` shows the smallest and largest values of `orders`.
        (None, _, Some((base, _))) => {
            let base = Home::default().spell(&TableName { name: base.into(), ..name.clone() });
            Content::View { sql: format!("SELECT * FROM {base}"), is_read_whole: true }
        }
        (None, ..) => Content::Stored,
        // Trino does not show in which catalog and schema a view's short names were written.
        (_, Some(sql), _) if names_tables_in_full(sql) => {
            Content::View { sql: sql.clone(), is_read_whole: false }
        }
        _ => Content::Opaque,
    };
    let columns = columns.values().map(|column| DefinedColumn {
        name: column.name.clone(),
        is_in_star: true,
        sources: Vec::new(),
    });
    Definition::new(name.clone(), columns.collect(), content)
}
