//! Deletes the oldest events, a batch at a time. Only what verifies is deleted, or pruning would
//! destroy the evidence of tampering and sign for the result.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use dq_api::audit::{Anchor, Event, Fact, Head, LoggedChange, Record, Verifier};
use jiff::Timestamp;
use tokio::time::sleep;

use super::entry::Entry;
use super::history::History;
use super::{AppendError, Audit};
use crate::store::{self, Mutation, Precondition, Store, StoreConnection};

/// Queries wait while a batch is deleted, so batches are kept small. A batch must end at a signed
/// record, and goes past these limits only to reach the first one.
const MAX_BATCH_RECORDS: u64 = 1000;
const MAX_BATCH_BYTES: usize = 4 << 20;
const BATCH_PAUSE: Duration = Duration::from_millis(20);
const MIN_INTERVAL: Duration = Duration::from_millis(200);
const MAX_INTERVAL: Duration = Duration::from_mins(10);

pub struct Pruner {
    pub audit: Audit,
    pub store: Store,
    pub key_file: PathBuf,
    pub retention: Duration,
}

impl Pruner {
    pub async fn run(self) {
        loop {
            if let Err(cause) = self.prune_all().await {
                tracing::error!(cause = store::describe(&cause), "cannot prune the audit log");
            }
            sleep((self.retention / 10).clamp(MIN_INTERVAL, MAX_INTERVAL)).await;
        }
    }

    async fn prune_all(&self) -> anyhow::Result<()> {
        // The cutoff is fixed for the whole pass. A moving cutoff would keep the pass going,
        // deleting one commit at a time.
        let Ok(cutoff) = Timestamp::now().checked_sub(self.retention) else { return Ok(()) };
        let mut connection = store::with_timeout(self.store.connect()).await?;
        while let Some(batch) =
            store::with_timeout(self.next_batch(&mut connection, cutoff)).await?
        {
            match self.audit.append(batch).await {
                Ok(_) => sleep(BATCH_PAUSE).await,
                // Another replica is pruning the same records.
                Err(AppendError::Stale) => break,
                Err(_) => bail!("the store failed to commit the deletion"),
            }
        }
        connection.close().await;
        Ok(())
    }

    /// Builds the entry that prunes the next batch, if any records are due. It reads in a snapshot,
    /// because a concurrent pruning by another replica would look like tampering.
    async fn next_batch(
        &self,
        connection: &mut StoreConnection,
        cutoff: Timestamp,
    ) -> anyhow::Result<Option<Entry>> {
        connection.begin_snapshot().await?;
        let mut batch = PruneBatch::new(History::read(connection, &self.key_file).await?, cutoff);
        let mut after = 0;
        'pages: loop {
            let page = connection.records(after, batch.history.head.seq).await?;
            let Some(last) = page.last() else { break };
            after = last.seq;
            for record in page {
                if !batch.try_add(record)? {
                    break 'pages;
                }
            }
        }
        connection.end_snapshot().await?;
        Ok(batch.into_entry())
    }
}

/// Collects the oldest records for as long as they verify and may be deleted.
struct PruneBatch {
    history: History,
    cutoff: Timestamp,
    verifier: Verifier,
    records: u64,
    bytes: usize,
    /// Whether the batch holds any event other than `log_pruned`. If not, it is not deleted, or an
    /// idle log would replace its last `log_pruned` event again and again.
    has_other_events: bool,
    /// The last `mappings_changed` event seen. It is copied to `history` once a signature covers
    /// it.
    last_change: Option<LoggedChange>,
    /// The last signed record in the batch, where the deletion ends.
    through: Option<Head>,
}

impl PruneBatch {
    fn new(history: History, cutoff: Timestamp) -> Self {
        Self {
            last_change: history.pruned_change,
            history,
            cutoff,
            verifier: Verifier::new(Anchor::default()),
            records: 0,
            bytes: 0,
            has_other_events: false,
            through: None,
        }
    }

    /// Adds `record` to the batch, or returns false if it must stay. A record that stays is
    /// verified too, which proves that the batch joins on to the rest of the chain.
    fn try_add(&mut self, record: Record) -> anyhow::Result<bool> {
        ensure!(
            self.records > 0 || record.parent() == self.history.pruned_through,
            "record {}: it is missing or changed, and no signed event says that it was pruned",
            self.history.pruned_through.seq + 1
        );
        let event = self.verifier.push(&record)?;
        let is_full = self.records >= MAX_BATCH_RECORDS || self.bytes >= MAX_BATCH_BYTES;
        if event.time > self.cutoff
            || is_running(&event, &record)
            || is_full && self.through.is_some()
        {
            return Ok(false);
        }
        (self.records, self.bytes) = (self.records + 1, self.bytes + record.event.len());
        self.has_other_events |= !matches!(event.fact, Fact::LogPruned { .. });
        if let Fact::MappingsChanged { revision, sha256, .. } = event.fact {
            self.last_change = Some(LoggedChange { seq: record.seq, revision, sha256 });
        }
        if let Some(signature) = &record.signature {
            let by_own_key = self.history.keys.contains(&signature.public_key);
            ensure!(by_own_key, "record {}: it is not signed by a key of this log", record.seq);
            self.through = self.has_other_events.then(|| record.head());
            self.history.pruned_change = self.last_change;
            if matches!(event.fact, Fact::KeyChanged { .. }) {
                self.history.pruned_key_changes.push(record);
            }
        }
        Ok(true)
    }

    fn into_entry(self) -> Option<Entry> {
        let History { pruned_through, pruned_key_changes: key_changes, pruned_change, .. } =
            self.history;
        let (first, through) = (pruned_through.seq + 1, self.through?);
        let fact = Fact::LogPruned { through, key_changes, last_change: pruned_change };
        // If the first record is gone, another replica has pruned since this batch was read.
        let entry = Entry::new(fact).only_if(Precondition::RecordExists(first));
        Some(entry.with(Mutation::DeleteRecords(first..=through.seq)))
    }
}

fn is_running(event: &Event, record: &Record) -> bool {
    matches!(event.fact, Fact::QueryStarted { deadline, .. } if deadline > Timestamp::now())
        && record.index.as_ref().is_some_and(|index| index.finish_seq.is_none())
}
