//! Moves a log and its mappings to another store. At no moment can both stores be written to.

use std::path::Path;

use anyhow::Context;
use dq_api::audit::{Anchor, Record, Verified, Verifier};

use super::{budget, keys};
use crate::store::{self, NewRecord, Store, Transaction};

const VERIFICATION_FAILED: &str = "the log does not verify, so nothing was moved";

pub async fn move_log(source: &Store, target: &Store, key_file: &Path) -> anyhow::Result<Verified> {
    // The old store stays locked to the end, so that a proxy that is still running cannot add
    // records during the copy.
    let old =
        store::with_timeout(async { source.connect().await?.begin_export_to(target).await }).await;
    let mut old = old.with_context(|| format!("cannot move the store {source}"))?;
    let key = keys::signer_of(old.tip(), key_file)?;
    let new = async {
        target.create().await?;
        store::with_timeout(async { target.connect().await?.begin_import().await }).await
    };
    let mut new = new.await.with_context(|| format!("cannot move into {target}"))?;

    let anchor = Anchor { public_key: Some(key.public_key()), head: Some(old.tip().head) };
    let verified = copy_records(&mut old, &mut new, Verifier::new(anchor)).await?;
    let mappings = old.mappings().await?;
    let verified = verified.with_mappings(&mappings, &mappings).context(VERIFICATION_FAILED)?;
    old.copy_mappings_to(&mut new).await?;
    old.copy_budgets_to(&mut new, budget::today()).await?;
    old.copy_requests_to(&mut new).await?;

    // Close the old store before committing the new one. A crash in between then leaves no writable
    // store, which is safer than two.
    old.mark_moved_to(target).await?.close().await;
    let unconfirmed = "the old store is closed, and the new one did not confirm: run this again";
    store::with_timeout(new.commit(&[])).await.context(unconfirmed)?.close().await;
    Ok(verified)
}

async fn copy_records(
    old: &mut Transaction,
    new: &mut Transaction,
    mut verifier: Verifier,
) -> anyhow::Result<Verified> {
    let mut after = 0;
    loop {
        let mut page = Vec::new();
        for record in old.records(after).await? {
            let event = verifier.push(&record).context(VERIFICATION_FAILED)?;
            let head = record.head();
            let Record { prev, event: text, signature, .. } = record;
            page.push(NewRecord { prev, head, event, text, signature });
            after = head.seq;
        }
        if page.is_empty() {
            return verifier.finish().context(VERIFICATION_FAILED);
        }
        store::with_timeout(new.append(&page)).await?;
    }
}
