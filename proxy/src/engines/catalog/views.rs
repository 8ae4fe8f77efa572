//! Decides whether a role may see a view's definition.
//!
//! A definition can name any table or column, and quote its values. So a role sees it only if the
//! database would accept it as that role's own query.

use std::time::Duration;

use dq_api::schema::{Table, TableKind};
use dq_api::text::shorten;
use tokio::time::{Instant, timeout_at};

use super::definition::{Content, Definition};
use super::{Scope, try_example};
use crate::engines::engine::Engine;
use crate::query::Job;

const MAX_DEFINITION_BYTES: usize = 8 << 10;
/// Compiling a definition waits for locks on its tables, and must not hold up the listing.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Fills in the `definition` of the views among `tables`, as far as time allows.
pub async fn add_definitions(engine: &dyn Engine, job: Job<'_>, tables: Vec<&mut Table>) {
    let give_up = Instant::now() + TIMEOUT.min(job.deadline.remaining() / 2);
    for table in tables {
        if matches!(table.kind, TableKind::View | TableKind::MaterializedView) {
            let Ok(found) = timeout_at(give_up, definition(engine, job, table)).await else {
                break;
            };
            table.definition = found;
        }
    }
}

async fn definition(engine: &dyn Engine, job: Job<'_>, view: &Table) -> Option<String> {
    let names = std::slice::from_ref(&view.full_name);
    let Definition { content, columns, .. } =
        engine.definitions(names, job.deadline).await.ok()?.pop()??;
    let Content::View { sql, .. } = content else { return None };
    // The definition would tell how a masked column is made, and name one that is withheld.
    let in_the_clear = view.columns.iter().filter(|column| column.mask.is_none()).count();
    if in_the_clear < columns.iter().filter(|column| column.is_in_star).count() {
        return None;
    }
    let named = try_example(engine, job, &sql).await.ok()?;
    // A database may not check a table that the query never uses, as in an unused CTE.
    if !named.is_empty() {
        let bare: Vec<_> = named.iter().map(|table| table.name.clone()).collect();
        let mut readable = engine.relations(job, Scope::Named(&bare)).await.ok()?;
        for name in &named {
            readable.tables_mut().find(|table| name.may_be(&table.full_name))?;
        }
    }
    Some(shorten(sql.trim().trim_end_matches(';'), MAX_DEFINITION_BYTES).into())
}
