//! Extends the chain: one locked, signed, durable commit at a time.

use anyhow::{Context, bail, ensure};
use dq_api::audit::{Event, FORMAT_VERSION, Fact, Finish, Head, Outcome, QueryIndex, Signature};
use dq_api::{ErrorCode, QueryId, Revision};
use jiff::Timestamp;

use crate::key_file::PrivateKey;
use crate::store::{self, Commit, Link, NewRecord, NewRevision, Store, Tip};

/// An event that someone waits for.
pub struct Entry {
    fact: Fact,
    decided_on: Option<Revision>,
    mappings: Option<String>,
}

impl Entry {
    pub fn new(fact: Fact) -> Self {
        Self { fact, decided_on: None, mappings: None }
    }

    /// It is written only if the mappings are still at `revision`.
    pub fn decided_on(self, revision: Revision) -> Self {
        Self { decided_on: Some(revision), ..self }
    }

    /// The text of the revision that a `MappingsChanged` announces.
    pub fn with_mappings(self, mappings: String) -> Self {
        Self { mappings: Some(mappings), ..self }
    }
}

/// Where an entry was written.
#[derive(Clone, Copy)]
pub struct Placed {
    pub seq: u64,
    started: Option<QueryId>,
}

impl Placed {
    /// The outcome of a start that is in the log though its caller was told otherwise.
    pub fn never_ran(self) -> Option<Fact> {
        Some(Fact::QueryFinished(Finish {
            query_id: self.started?,
            start_seq: self.seq,
            outcome: Outcome::Failed,
            error_code: Some(ErrorCode::Unavailable),
            sqlstate: None,
            rows: 0,
            bytes: 0,
            duration_ms: 0,
        }))
    }
}

/// A commit that was sent and not acknowledged. It may be in the store all the same.
struct Doubt {
    head: Head,
    deferred: usize,
    placed: Vec<Option<Placed>>,
}

pub struct Chain {
    store: Store,
    key: PrivateKey,
    instance: String,
    link: Option<Link>,
    /// The last head that this process wrote.
    written: Option<Head>,
    deferred: Vec<Fact>,
    doubt: Option<Doubt>,
}

/// Extending a head that someone else made up would put this key's signature on their rows.
pub fn check_signed(tip: &Tip, key: &PrivateKey) -> anyhow::Result<()> {
    let own = key.public_key();
    match &tip.signature {
        Some(signature) if signature.public_key != own => bail!(
            "the log is signed by the key {}, and store.signing_key_file holds the key {}",
            signature.key_id,
            own.id()
        ),
        Some(signature) if signature.covers(&tip.head) => Ok(()),
        _ => bail!(
            "the log's last record, {}, has no valid signature: the store was tampered with",
            tip.head.seq
        ),
    }
}

impl Chain {
    pub fn new(store: Store, key: PrivateKey) -> Self {
        let instance = uuid::Uuid::now_v7().to_string();
        Self { store, key, instance, link: None, written: None, deferred: Vec::new(), doubt: None }
    }

    /// Adds events to the next commit that succeeds.
    pub fn defer(&mut self, facts: impl IntoIterator<Item = Fact>) {
        self.deferred.extend(facts);
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// A head kept outside the store is what shows that the log's tail was cut.
    pub fn log_head(&self) {
        if let Some(head) = self.written {
            let Signature { key_id, value: signature, .. } = self.sign(&head);
            tracing::info!(seq = head.seq, hash = %head.hash, key_id, signature, "audit head");
        }
    }

    pub async fn begin_log(mut self) -> anyhow::Result<()> {
        let commit = self.lock().await?;
        if commit.tip().head == Head::EMPTY {
            let first = Entry::new(Fact::LogCreated { public_key: self.key.public_key() });
            self.write(commit, vec![first]).await?;
        }
        Ok(())
    }

    /// Commits what was deferred and then `entries`. A stale entry is left out, and is `None`.
    pub async fn extend(
        &mut self,
        entries: Vec<Entry>,
    ) -> anyhow::Result<(Head, Vec<Option<Placed>>)> {
        store::bounded(async {
            let mut commit = self.lock().await?;
            self.check_tip(commit.tip())?;
            self.settle_doubt(&mut commit).await?;
            self.write(commit, entries).await
        })
        .await
    }

    async fn lock(&mut self) -> anyhow::Result<Commit> {
        // The kept connection may have died while it was idle.
        if let Some(link) = self.link.take()
            && let Ok(commit) = link.begin().await
        {
            return Ok(commit);
        }
        self.store.connect().await?.begin().await
    }

    fn check_tip(&self, tip: &Tip) -> anyhow::Result<()> {
        let head = tip.head;
        if Some(head) == self.written {
            return Ok(());
        }
        if let Some(written) = self.written {
            ensure!(
                head.seq > written.seq,
                "the log no longer holds record {} as this proxy wrote it: if the store was restored on purpose, restart the proxy",
                written.seq
            );
        }
        check_signed(tip, &self.key)
    }

    async fn settle_doubt(&mut self, commit: &mut Commit) -> anyhow::Result<()> {
        let Some(head) = self.doubt.as_ref().map(|doubt| doubt.head) else { return Ok(()) };
        let landed = commit.holds(head).await?;
        if let Some(doubt) = self.doubt.take().filter(|_| landed) {
            self.deferred.drain(..doubt.deferred);
            self.defer(doubt.placed.into_iter().flatten().filter_map(Placed::never_ran));
        }
        Ok(())
    }

    async fn write(
        &mut self,
        mut commit: Commit,
        entries: Vec<Entry>,
    ) -> anyhow::Result<(Head, Vec<Option<Placed>>)> {
        let Tip { mut head, mut revision, .. } = *commit.tip();
        let time = Timestamp::from_microsecond(Timestamp::now().as_microsecond())?;
        let (mut records, mut placed) = (Vec::new(), Vec::new());
        for fact in &self.deferred {
            records.push(self.record(&mut head, time, fact.clone())?);
        }
        for Entry { fact, decided_on, mappings } in entries {
            if decided_on.is_some_and(|decided_on| decided_on != revision) {
                placed.push(None);
                continue;
            }
            let mut started = None;
            match &fact {
                Fact::QueryStarted { query, .. } => started = Some(query.query_id),
                Fact::MappingsChanged { actor, difference, revision: next, .. } => {
                    revision = *next;
                    let mappings = &mappings.context("a change came without its mappings")?;
                    commit
                        .add_revision(NewRevision { revision, time, actor, difference, mappings })
                        .await?;
                }
                _ => {}
            }
            records.push(self.record(&mut head, time, fact)?);
            placed.push(Some(Placed { seq: head.seq, started }));
        }
        if let Some(last) = records.last_mut() {
            last.signature = Some(self.sign(&head));
            self.doubt =
                Some(Doubt { head, deferred: self.deferred.len(), placed: placed.clone() });
        }
        self.link = Some(commit.finish(records).await?);
        (self.written, self.doubt) = (Some(head), None);
        self.deferred.clear();
        Ok((head, placed))
    }

    fn record(&self, head: &mut Head, time: Timestamp, fact: Fact) -> anyhow::Result<NewRecord> {
        let event = Event { version: FORMAT_VERSION, time, instance: self.instance.clone(), fact };
        let (text, index, prev) =
            (serde_json::to_string(&event)?, QueryIndex::of(&event), head.hash);
        *head = head.extended_by(&text);
        let finish = if let Fact::QueryFinished(finish) = event.fact { Some(finish) } else { None };
        Ok(NewRecord { prev, head: *head, event: text, signature: None, index, finish })
    }

    fn sign(&self, head: &Head) -> Signature {
        let public_key = self.key.public_key();
        let value = hex::encode(self.key.sign(&head.message()));
        Signature { key_id: public_key.id(), public_key, value }
    }
}
