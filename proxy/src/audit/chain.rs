//! Extends the chain: one locked, signed, durable commit at a time.

use anyhow::ensure;
use dq_api::audit::{Fact, Head, Signature};

use super::draft::{self, Draft};
use super::entry::{Change, Entry, Placed};
use super::keys;
use crate::key_file::PrivateKey;
use crate::store::{self, NewRevision, Store, StoreConnection, Tip, Transaction};

/// One for each entry. A stale entry was left out, and is `None`.
type Places = Vec<Option<Placed>>;

/// A commit that was sent and not acknowledged. It may be in the store all the same.
struct Doubt {
    head: Head,
    deferred: usize,
    placed: Places,
    /// If it was sent without the lock: it can still arrive while this is the head.
    awaits: Option<Head>,
}

pub struct Chain {
    store: Store,
    key: PrivateKey,
    connection: Option<StoreConnection>,
    /// The last head that this process wrote or checked.
    seen: Option<Head>,
    /// The tip that the next commit will find, as long as no other replica is writing.
    expected: Option<Tip>,
    deferred: Vec<Fact>,
    doubts: Vec<Doubt>,
}

impl Chain {
    pub fn new(store: Store, key: PrivateKey) -> Self {
        let (deferred, doubts) = Default::default();
        Self { store, key, connection: None, seen: None, expected: None, deferred, doubts }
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
        if let Some(head) = self.seen {
            let Signature { key_id, value: signature, .. } = draft::signature(&self.key, &head);
            tracing::info!(seq = head.seq, hash = %head.hash, key_id, signature, "audit head");
        }
    }

    pub async fn close(&mut self) {
        self.log_head();
        if let Some(connection) = self.connection.take() {
            connection.close().await;
        }
    }

    /// Commits what was deferred and then `entries`.
    pub async fn extend(&mut self, entries: &[Entry]) -> anyhow::Result<(Head, Places)> {
        store::with_timeout(async {
            let earlier_doubts = self.doubts.len();
            if let Some(written) = self.write_at_once(entries).await? {
                return Ok(written);
            }
            let own_attempt = self.doubts.get(earlier_doubts).map(|doubt| doubt.head);
            let (mut commit, reconnected) = self.lock().await?;
            let undisturbed = self.seen == Some(commit.tip().head);
            self.check_tip(&mut commit, reconnected).await?;
            match self.settle_doubts(&mut commit).await? {
                Some(landed) if Some(landed.head) == own_attempt => {
                    return Ok((landed.head, landed.placed));
                }
                Some(landed) => {
                    self.defer(landed.placed.into_iter().flatten().filter_map(Placed::never_ran));
                }
                None => {}
            }
            let (tip, placed) = self.write(commit, entries).await?;
            let head = tip.head;
            self.expected = (undisturbed && !self.store.is_sqlite()).then_some(tip);
            Ok((head, placed))
        })
        .await
    }

    /// Tries a single round trip, on the guess that the store is as this process left it.
    async fn write_at_once(&mut self, entries: &[Entry]) -> anyhow::Result<Option<(Head, Places)>> {
        let Some(mut tip) = self.expected.take() else { return Ok(None) };
        let is_plain = |entry: &Entry| entry.change.is_none() && entry.holds_at(tip.revision);
        let has_events = self.has_deferred() || !entries.is_empty();
        let suits = has_events && self.doubts.is_empty() && entries.iter().all(is_plain);
        let Some(mut connection) = self.connection.take_if(|_| suits) else { return Ok(None) };
        let (draft, placed) = self.draft(tip.head, entries.iter().map(Some), Some(tip.head))?;
        let sent =
            store::try_existing_connection(connection.append_after(&tip, &draft.records)).await;
        let Some(written) = sent else { return Ok(None) };
        self.connection = Some(connection);
        self.doubts.clear();
        if written {
            self.deferred.clear();
            tip.head = draft.head;
            (self.seen, self.expected) = (Some(draft.head), Some(tip));
        }
        Ok(written.then_some((draft.head, placed)))
    }

    /// Also says whether it took a new connection.
    async fn lock(&mut self) -> anyhow::Result<(Transaction, bool)> {
        if let Some(connection) = self.connection.take()
            && let Some(commit) = store::try_existing_connection(connection.begin()).await
        {
            return Ok((commit, false));
        }
        Ok((self.store.connect().await?.begin().await?, true))
    }

    async fn check_tip(
        &mut self,
        commit: &mut Transaction,
        reconnected: bool,
    ) -> anyhow::Result<()> {
        let head = commit.tip().head;
        if let Some(seen) = self.seen {
            if head == seen {
                return Ok(());
            }
            // After a restore or a failover, another replica may have written past what was lost.
            let found = if reconnected { commit.hash_at(seen.seq).await? } else { None };
            ensure!(
                head.seq > seen.seq && found.is_none_or(|hash| hash == seen.hash),
                "the log no longer holds record {} as this proxy saw it: if the store was restored on purpose, restart the proxy",
                seen.seq
            );
        }
        if keys::claimed_signer(commit.tip())? != self.key.public_key() {
            self.key = keys::signer_of(commit.tip(), self.key.file())?;
        }
        self.seen = Some(head);
        Ok(())
    }

    /// Gives the commit in doubt that did land. There is at most one, as they extend the same head.
    async fn settle_doubts(&mut self, commit: &mut Transaction) -> anyhow::Result<Option<Doubt>> {
        let mut landed = None;
        for (at, Doubt { head, .. }) in self.doubts.iter().enumerate() {
            if commit.hash_at(head.seq).await? == Some(head.hash) {
                landed = Some(at);
            }
        }
        let landed = landed.map(|at| self.doubts.remove(at));
        self.deferred.drain(..landed.as_ref().map_or(0, |doubt| doubt.deferred));
        self.doubts.retain(|doubt| doubt.awaits == Some(commit.tip().head));
        Ok(landed)
    }

    async fn write(
        &mut self,
        mut commit: Transaction,
        entries: &[Entry],
    ) -> anyhow::Result<(Tip, Places)> {
        let (mut tip, mut accepted) = (commit.tip().clone(), Vec::new());
        for entry in entries {
            let holds = entry.holds_at(tip.revision) && apply(entry, &mut commit, &mut tip).await?;
            accepted.push(holds.then_some(entry));
        }
        let (draft, placed) = self.draft(tip.head, accepted, None)?;
        self.connection = Some(commit.commit(&draft.records).await?);
        tip.head = draft.head;
        self.seen = Some(draft.head);
        self.doubts.retain(|doubt| doubt.awaits == Some(draft.head));
        self.deferred.clear();
        Ok((tip, placed))
    }

    /// It is in doubt from here on, since the future that sends it may be dropped at any point.
    fn draft<'a>(
        &mut self,
        after: Head,
        entries: impl IntoIterator<Item = Option<&'a Entry>>,
        awaits: Option<Head>,
    ) -> anyhow::Result<(Draft, Places)> {
        let mut draft = Draft::after(after)?;
        self.deferred.iter().try_for_each(|fact| draft.add(fact.clone()).map(drop))?;
        let add = |entry: Option<&Entry>| entry.map(|it| draft.add(it.fact.clone())).transpose();
        let placed: Places = entries.into_iter().map(add).collect::<anyhow::Result<_>>()?;
        draft.sign(&self.key);
        let (head, deferred) = (draft.head, self.deferred.len());
        if head != after {
            self.doubts.push(Doubt { head, deferred, placed: placed.clone(), awaits });
        }
        Ok((draft, placed))
    }
}

/// Makes the change that `entry` announces. False if it no longer applies.
async fn apply(entry: &Entry, commit: &mut Transaction, tip: &mut Tip) -> anyhow::Result<bool> {
    match (&entry.fact, &entry.change) {
        (
            Fact::MappingsChanged { actor, difference, revision, .. },
            Some(Change::Mappings(mappings)),
        ) => {
            let (revision, time) = (*revision, jiff::Timestamp::now());
            commit
                .add_revision(NewRevision { revision, time, actor, difference, mappings })
                .await?;
            tip.revision = revision;
            Ok(true)
        }
        (Fact::LogPruned { through, .. }, Some(Change::PruneFrom(first))) => {
            commit.prune(*first, through.seq).await
        }
        _ => Ok(true),
    }
}
