//! Deletes the oldest events, a batch at a time. Only what verifies is deleted, or pruning would
//! destroy the evidence of tampering and sign for the result.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use dq_api::audit::{Anchor, Event, Fact, Head, LoggedChange, Record, Verifier};
use jiff::Timestamp;
use tokio::time::sleep;

use super::entry::{Change, Entry};
use super::history::History;
use super::{AppendError, Audit};
use crate::store::{self, Store, StoreConnection};

/// Queries wait while a batch is deleted, so it ends at the last signature within these bounds.
const BATCH_RECORDS: u64 = 1000;
const BATCH_BYTES: usize = 4 << 20;
const BETWEEN_BATCHES: Duration = Duration::from_millis(20);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_INTERVAL: Duration = Duration::from_mins(10);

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
            sleep((self.retention / 10).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)).await;
        }
    }

    async fn prune_all(&self) -> anyhow::Result<()> {
        // Fixed for the round, which would otherwise chase the log a commit at a time.
        let Ok(cutoff) = Timestamp::now().checked_sub(self.retention) else { return Ok(()) };
        let mut link = store::with_timeout(self.store.connect()).await?;
        while let Some(batch) = store::with_timeout(self.next_batch(&mut link, cutoff)).await? {
            match self.audit.append(batch).await {
                Ok(_) => sleep(BETWEEN_BATCHES).await,
                // Another replica is at it.
                Err(AppendError::Stale) => break,
                Err(AppendError::StoreFailed) => bail!("the store did not take it"),
            }
        }
        link.close().await;
        Ok(())
    }

    /// In a snapshot, since another replica's pruning would look like tampering.
    async fn next_batch(
        &self,
        link: &mut StoreConnection,
        cutoff: Timestamp,
    ) -> anyhow::Result<Option<Entry>> {
        link.begin_snapshot().await?;
        let mut prefix = Prefix::new(History::read(link, &self.key_file).await?, cutoff);
        let mut after = 0;
        'pages: loop {
            let page = link.records(after, prefix.history.head.seq).await?;
            let Some(last) = page.last() else { break };
            after = last.seq;
            for record in page {
                if !prefix.takes(record)? {
                    break 'pages;
                }
            }
        }
        link.end_snapshot().await?;
        Ok(prefix.into_entry())
    }
}

/// The oldest records, as far as they may go.
struct Prefix {
    history: History,
    cutoff: Timestamp,
    verifier: Verifier,
    taken: u64,
    bytes: usize,
    /// An idle log would otherwise replace its last `log_pruned` for ever.
    holds_more_than_prunings: bool,
    /// Among the records taken, whose signature may be yet to come.
    last_change: Option<LoggedChange>,
    through: Option<Head>,
}

impl Prefix {
    fn new(history: History, cutoff: Timestamp) -> Self {
        Self {
            last_change: history.pruned_change,
            history,
            cutoff,
            verifier: Verifier::new(Anchor::default()),
            taken: 0,
            bytes: 0,
            holds_more_than_prunings: false,
            through: None,
        }
    }

    /// The first record that stays is checked too, which shows that the prefix leads on to it.
    fn takes(&mut self, record: Record) -> anyhow::Result<bool> {
        ensure!(
            self.taken > 0 || record.parent() == self.history.pruned_through,
            "record {}: it is missing or changed, and no signed event says that it was pruned",
            self.history.pruned_through.seq + 1
        );
        let event = self.verifier.push(&record)?;
        let is_full = self.taken >= BATCH_RECORDS || self.bytes >= BATCH_BYTES;
        if event.time > self.cutoff
            || is_running(&event, &record)
            || is_full && self.through.is_some()
        {
            return Ok(false);
        }
        (self.taken, self.bytes) = (self.taken + 1, self.bytes + record.event.len());
        self.holds_more_than_prunings |= !matches!(event.fact, Fact::LogPruned { .. });
        if let Fact::MappingsChanged { revision, sha256, .. } = event.fact {
            self.last_change = Some(LoggedChange { seq: record.seq, revision, sha256 });
        }
        if let Some(signature) = &record.signature {
            let by_own_key = self.history.keys.contains(&signature.public_key);
            ensure!(by_own_key, "record {}: it is not signed by a key of this log", record.seq);
            self.through = self.holds_more_than_prunings.then(|| record.head());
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
        let fact =
            Fact::LogPruned { through: self.through?, key_changes, last_change: pruned_change };
        Some(Entry::new(fact).with(Change::PruneFrom(pruned_through.seq + 1)))
    }
}

fn is_running(event: &Event, record: &Record) -> bool {
    matches!(event.fact, Fact::QueryStarted { deadline, .. } if deadline > Timestamp::now())
        && record.index.as_ref().is_some_and(|index| index.finish_seq.is_none())
}
