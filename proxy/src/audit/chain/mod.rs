//! Appends events to the hash chain, in signed and durable commits.
//!
//! Each process has one [`Chain`], which its writer task owns. The chains of all replicas extend
//! the same log, and a lock in the store lets one of them commit at a time.
//!
//! # Guarantees
//!
//! - When [`Chain::extend`] returns a receipt, the record is durable. It was committed together
//!   with its entry's mutations, and the entry's preconditions held in that same transaction.
//! - When `extend` fails or its future is dropped, its entries may or may not be in the log. They
//!   are never sent again by a later call, and their callers must not act on them.
//! - A deferred entry is written exactly once, provided that the process lives until a commit
//!   succeeds.
//! - The chain only extends a head that is signed by a key in its own key file, so it never signs
//!   on top of forged records.
//!
//! # States
//!
//! | State | Fields | The next commit |
//! |---|---|---|
//! | Disconnected | No `connection` | Connects, and is locked |
//! | Connected | `connection` | Is locked |
//! | Only writer | `connection` and `expected_tip` | Is lock-free if it can be |
//!
//! A chain starts disconnected. A locked commit leaves it connected, or the only writer if nobody
//! else had written since this chain's previous commit. A commit takes `connection` and
//! `expected_tip` out of the chain and puts them back only on success, so any failure leaves the
//! chain disconnected. In every state, `last_seen` is the newest head that the chain has written
//! or checked, and the [`Backlog`] holds deferred entries and unconfirmed commits.
//!
//! # The locked commit
//!
//! 1. Begin a transaction, take the lock and read the tip. If the existing connection fails,
//!    try once more on a new one.
//! 2. Check the tip: the log must not have gone back behind `last_seen`, and a head that someone
//!    else wrote must be signed by a key in the key file. This is also how a key change is noticed.
//! 3. Resolve the unconfirmed commits, as described below.
//! 4. For each entry in order, deferred entries first, check its preconditions and make its
//!    mutations. An entry whose precondition fails is left out, and the others go ahead.
//! 5. Chain and sign the records, note the commit as unconfirmed, and send it.
//! 6. When the store acknowledges it, forget the note and the deferred entries.
//!
//! # The lock-free commit
//!
//! A locked commit costs three round trips to PostgreSQL, or two to SQLite's thread. A chain that is
//! the only writer instead builds its records on `expected_tip`, and sends them in one statement that
//! works as a compare-and-swap: the store takes the lock, and appends only if the head, the revision
//! of the mappings and the store's release are as expected and the store was not moved. "Lock-free"
//! means that the proxy never holds the lock across a round trip.
//!
//! It is used only if no commit is unconfirmed, no entry has a mutation, and the expected tip
//! proves every precondition. If the store rejects it or does not answer, the same call goes on
//! with a locked commit.
//!
//! # Unconfirmed commits
//!
//! A commit can take effect even though its acknowledgement is lost. So it is noted *before* it is
//! sent, and the note stays if the call fails or is dropped. The next locked commit of this
//! chain looks in the log for each noted commit's last record, by number and hash. All noted
//! commits extend the same head, so at most one is found.
//!
//! - **Found.** Its deferred entries are removed from the backlog. If it is the current call's own
//!   lock-free attempt, the call returns its results and writes nothing more. Otherwise its callers
//!   have already been given an error, so a failed outcome is deferred for each query it started.
//! - **Not found, and it was locked.** Its transaction is over, or the lock would not have been
//!   free. It can never take effect, and is forgotten.
//! - **Not found, and it was lock-free.** Its statement may still be on the way, or waiting for the
//!   lock. It stays noted until the head moves, after which its comparison must fail.
//!
//! # Deferred entries
//!
//! Nobody waits for a query's outcome or for a count of refusals. Such entries are kept in memory,
//! and go at the front of every commit until one is known to have taken effect. A deferred entry
//! whose precondition fails is dropped.
//!
//! # Failures
//!
//! - **Error, timeout or dropped future.** The connection is dropped, which rolls back an open
//!   transaction. The backlog changes only between `await`s, so the next call can resolve it.
//! - **Crash.** The log ends at a whole, signed commit. The backlog is lost, so a query whose
//!   outcome was still deferred reads `unknown` after its deadline. No query ran without a record.
//! - **Failover or restore that loses records.** Step 2 fails if the head is not past `last_seen`.
//!   On a new connection it also compares the hash of that record, since another replica may
//!   already have written past the gap. Every commit then fails until the process is restarted.
//! - **Restore while the process is stopped.** A new chain has no `last_seen`, and accepts any
//!   properly signed head. Only a head kept elsewhere shows the loss: an auditor's, or the one that
//!   [`Chain::log_head`] prints.
//! - **An outage longer than the retention.** A pruned record cannot be compared. `last_seen` is
//!   then accepted, and an unconfirmed commit counts as not found, so its deferred entries are
//!   written a second time.

mod backlog;
#[cfg(test)]
mod tests;

use anyhow::ensure;
use dq_api::audit::{Head, Signature};

use self::backlog::{Backlog, CommitMode, UnconfirmedCommit};
use super::draft::{self, Draft};
use super::entry::{Entry, EntryResult, Receipt};
use super::keys;
use crate::key_file::PrivateKey;
use crate::store::{self, Precondition, Store, StoreConnection, Tip, Transaction};

pub struct Chain {
    store: Store,
    key: PrivateKey,
    connection: Option<StoreConnection>,
    /// The newest head that this process has written or checked.
    last_seen: Option<Head>,
    /// The tip that the next commit will find, unless another process writes first.
    expected_tip: Option<Tip>,
    backlog: Backlog,
}

/// A commit that took effect.
pub struct Committed {
    pub head: Head,
    /// One result for each entry that was passed to [`Chain::extend`], in the same order.
    pub results: Vec<EntryResult>,
}

/// How an attempt at a lock-free commit ended.
enum LockFreeAttempt {
    Committed(Committed),
    /// It was not tried, or the store rejected it.
    NotWritten,
    /// The store did not answer. This is the head of the commit that was sent.
    Unconfirmed(Head),
}

impl Chain {
    pub fn new(store: Store, key: PrivateKey) -> Self {
        let backlog = Backlog::default();
        Self { store, key, connection: None, last_seen: None, expected_tip: None, backlog }
    }

    /// Adds entries to the next commit that succeeds.
    pub fn defer(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.backlog.defer(entries);
    }

    pub fn has_deferred(&self) -> bool {
        !self.backlog.deferred().is_empty()
    }

    /// Prints the signed head in the proxy's own log. Only a head that is kept outside the store
    /// can show that records were cut from the end of the audit log.
    pub fn log_head(&self) {
        if let Some(head) = self.last_seen {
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

    /// Commits the deferred entries and then `entries`, in one transaction.
    pub async fn extend(&mut self, entries: &[Entry]) -> anyhow::Result<Committed> {
        store::with_timeout(async {
            match self.commit_lock_free(entries).await? {
                LockFreeAttempt::Committed(committed) => Ok(committed),
                LockFreeAttempt::NotWritten => self.commit_locked(entries, None).await,
                LockFreeAttempt::Unconfirmed(head) => self.commit_locked(entries, Some(head)).await,
            }
        })
        .await
    }

    async fn commit_lock_free(&mut self, entries: &[Entry]) -> anyhow::Result<LockFreeAttempt> {
        let Some(mut tip) = self.expected_tip.take() else {
            return Ok(LockFreeAttempt::NotWritten);
        };
        let all = self.backlog.deferred().iter().chain(entries);
        let is_possible = (self.has_deferred() || !entries.is_empty())
            && self.backlog.unconfirmed().is_empty()
            && all.clone().all(|entry| entry.write.is_no_op_at(&tip));
        let Some(mut connection) = self.connection.take_if(|_| is_possible) else {
            return Ok(LockFreeAttempt::NotWritten);
        };
        let (checks, mode) =
            (all.map(|_| Ok(())).collect(), CommitMode::LockFree { after: tip.head });
        let (draft, results) = self.prepare(tip.head, entries, checks, mode)?;
        let head = draft.head;
        let answer = store::try_existing_connection(connection.append_after(&tip, &draft.records));
        let Some(was_written) = answer.await else { return Ok(LockFreeAttempt::Unconfirmed(head)) };
        self.connection = Some(connection);
        if !was_written {
            self.backlog.rejected(head);
            return Ok(LockFreeAttempt::NotWritten);
        }
        self.backlog.acknowledged(head);
        tip.head = head;
        (self.last_seen, self.expected_tip) = (Some(head), Some(tip));
        Ok(LockFreeAttempt::Committed(Committed { head, results }))
    }

    /// `own_attempt` is the head of an unconfirmed lock-free commit of these same `entries`.
    async fn commit_locked(
        &mut self,
        entries: &[Entry],
        own_attempt: Option<Head>,
    ) -> anyhow::Result<Committed> {
        let (mut transaction, reconnected) = self.lock().await?;
        let is_only_writer = self.last_seen == Some(transaction.tip().head);
        self.check_tip(&mut transaction, reconnected).await?;
        if let Some(UnconfirmedCommit { head, results, .. }) =
            self.resolve_unconfirmed(&mut transaction).await?
        {
            if Some(head) == own_attempt {
                return Ok(Committed { head, results });
            }
            self.defer(results.into_iter().flatten().filter_map(Receipt::if_undelivered));
        }

        let mut checks = Vec::new();
        for entry in self.backlog.deferred().iter().chain(entries) {
            checks.push(transaction.apply(&entry.write).await?);
        }
        let mut tip = transaction.tip().clone();
        let (draft, results) = self.prepare(tip.head, entries, checks, CommitMode::Locked)?;
        self.connection = Some(transaction.commit(&draft.records).await?);

        self.backlog.acknowledged(draft.head);
        tip.head = draft.head;
        self.last_seen = Some(draft.head);
        self.expected_tip = is_only_writer.then_some(tip);
        Ok(Committed { head: draft.head, results })
    }

    /// Takes the lock. Also returns whether that needed a new connection.
    async fn lock(&mut self) -> anyhow::Result<(Transaction, bool)> {
        if let Some(connection) = self.connection.take()
            && let Some(transaction) = store::try_existing_connection(connection.begin()).await
        {
            return Ok((transaction, false));
        }
        Ok((self.store.connect().await?.begin().await?, true))
    }

    /// Fails unless the log still holds `last_seen` and its head is signed by a key in the key file.
    async fn check_tip(
        &mut self,
        transaction: &mut Transaction,
        reconnected: bool,
    ) -> anyhow::Result<()> {
        let head = transaction.tip().head;
        if let Some(seen) = self.last_seen {
            if head == seen {
                return Ok(());
            }
            // A restore or a failover ends every connection, so only a new one needs this lookup.
            let found = if reconnected { transaction.hash_at(seen.seq).await? } else { None };
            ensure!(
                head.seq > seen.seq && found.is_none_or(|hash| hash == seen.hash),
                "the log no longer holds record {} as this proxy saw it: if the store was restored on purpose, restart the proxy",
                seen.seq
            );
        }
        if keys::claimed_signer(transaction.tip())? != self.key.public_key() {
            self.key = keys::signer_of(transaction.tip(), self.key.file())?;
        }
        self.last_seen = Some(head);
        Ok(())
    }

    /// Returns the unconfirmed commit that took effect, if one did.
    async fn resolve_unconfirmed(
        &mut self,
        transaction: &mut Transaction,
    ) -> anyhow::Result<Option<UnconfirmedCommit>> {
        let mut found = None;
        for UnconfirmedCommit { head, .. } in self.backlog.unconfirmed() {
            if transaction.hash_at(head.seq).await? == Some(head.hash) {
                found = Some(*head);
            }
        }
        Ok(self.backlog.resolve(found, transaction.tip().head))
    }

    /// Builds the signed records that follow `after`, and notes the commit as unconfirmed.
    /// `checks` has the result of the preconditions of each deferred entry and then each of `entries`.
    fn prepare(
        &mut self,
        after: Head,
        entries: &[Entry],
        checks: Vec<Result<(), Precondition>>,
        mode: CommitMode,
    ) -> anyhow::Result<(Draft, Vec<EntryResult>)> {
        let (mut draft, mut results) = (Draft::after(after)?, Vec::new());
        for (entry, check) in self.backlog.deferred().iter().chain(entries).zip(checks) {
            results.push(match check {
                Ok(()) => {
                    let receipt = draft.add(entry.fact.clone())?;
                    for fact in &entry.following {
                        draft.add(fact.clone())?;
                    }
                    Ok(receipt)
                }
                Err(unmet) => Err(unmet),
            });
        }
        results.drain(..self.backlog.deferred().len());
        draft.sign(&self.key);
        if draft.head != after {
            self.backlog.sending(draft.head, results.clone(), mode);
        }
        Ok((draft, results))
    }
}
