//! The chain's bookkeeping between commits. It does no I/O; [`super`] describes the protocol.

use dq_api::audit::Head;

use crate::audit::entry::{Entry, EntryResult};

/// How a commit is sent, which decides for how long it can still take effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommitMode {
    /// In a transaction that holds the lock. It is over by the time anyone else gets the lock.
    Locked,
    /// As one statement, which can take effect for as long as the log's head is `after`.
    LockFree { after: Head },
}

/// A commit that was sent and not acknowledged. It may or may not be in the store.
pub struct UnconfirmedCommit {
    /// The commit's last record. The commit took effect if the log holds this record.
    pub head: Head,
    /// The results of the entries that callers waited for.
    pub results: Vec<EntryResult>,
    /// The commit holds this many entries from the front of [`Backlog::deferred`].
    deferred_count: usize,
    mode: CommitMode,
}

/// The deferred entries that are not known to be written, and the commits that may hold them.
#[derive(Default)]
pub struct Backlog {
    deferred: Vec<Entry>,
    unconfirmed: Vec<UnconfirmedCommit>,
}

impl Backlog {
    pub fn defer(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.deferred.extend(entries);
    }

    /// Oldest first.
    pub fn deferred(&self) -> &[Entry] {
        &self.deferred
    }

    pub fn unconfirmed(&self) -> &[UnconfirmedCommit] {
        &self.unconfirmed
    }

    /// Notes a commit that is about to be sent, and that holds every entry deferred so far.
    pub fn sending(&mut self, head: Head, results: Vec<EntryResult>, mode: CommitMode) {
        let deferred_count = self.deferred.len();
        self.unconfirmed.push(UnconfirmedCommit { head, results, deferred_count, mode });
    }

    /// The store acknowledged a commit that held every deferred entry. Its head is now `head`.
    pub fn acknowledged(&mut self, head: Head) {
        self.deferred.clear();
        self.keep_those_that_can_follow(head);
    }

    /// The store answered that it did not write the commit that ends in `head`.
    pub fn rejected(&mut self, head: Head) {
        self.unconfirmed.retain(|commit| commit.head != head);
    }

    /// Applies what was seen under the lock: the log ends at `current`, and `found` is the head of
    /// the unconfirmed commit that is in it, if one is. Returns that commit.
    pub fn resolve(&mut self, found: Option<Head>, current: Head) -> Option<UnconfirmedCommit> {
        let written = self.unconfirmed.extract_if(.., |commit| Some(commit.head) == found).next();
        self.deferred.drain(..written.as_ref().map_or(0, |commit| commit.deferred_count));
        self.keep_those_that_can_follow(current);
        written
    }

    fn keep_those_that_can_follow(&mut self, head: Head) {
        self.unconfirmed.retain(|commit| commit.mode == CommitMode::LockFree { after: head });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::chain::tests::{event, label};

    const BASE: Head = Head::EMPTY;
    const LOCK_FREE: CommitMode = CommitMode::LockFree { after: BASE };

    /// Defers the entry `name`, and notes a commit after [`BASE`]. Returns that commit's head.
    fn send(backlog: &mut Backlog, name: &str, mode: CommitMode) -> Head {
        backlog.defer([event(name)]);
        let head = BASE.extended_by(name);
        backlog.sending(head, Vec::new(), mode);
        head
    }

    fn deferred(backlog: &Backlog) -> Vec<String> {
        backlog.deferred().iter().map(|entry| label(&entry.fact)).collect()
    }

    #[test]
    fn an_acknowledged_commit_leaves_nothing() {
        for mode in [CommitMode::Locked, LOCK_FREE] {
            let mut backlog = Backlog::default();
            let head = send(&mut backlog, "a", mode);
            backlog.acknowledged(head);
            assert!(backlog.deferred().is_empty() && backlog.unconfirmed().is_empty());
        }
    }

    #[test]
    fn a_rejected_commit_is_forgotten_and_its_entries_stay() {
        let mut backlog = Backlog::default();
        let head = send(&mut backlog, "a", LOCK_FREE);
        backlog.rejected(head);
        assert!(backlog.unconfirmed().is_empty());
        assert_eq!(deferred(&backlog), ["a"]);
    }

    #[test]
    fn a_locked_commit_that_is_not_found_is_forgotten_and_its_entries_stay() {
        let mut backlog = Backlog::default();
        send(&mut backlog, "a", CommitMode::Locked);
        assert!(backlog.resolve(None, BASE).is_none());
        assert!(backlog.unconfirmed().is_empty());
        assert_eq!(deferred(&backlog), ["a"]);
    }

    #[test]
    fn a_lock_free_commit_stays_unconfirmed_until_the_head_moves() {
        let mut backlog = Backlog::default();
        send(&mut backlog, "a", LOCK_FREE);
        assert!(backlog.resolve(None, BASE).is_none());
        assert_eq!(backlog.unconfirmed().len(), 1);

        assert!(backlog.resolve(None, BASE.extended_by("another replica's event")).is_none());
        assert!(backlog.unconfirmed().is_empty());
        assert_eq!(deferred(&backlog), ["a"]);
    }

    #[test]
    fn an_empty_commit_does_not_rule_out_a_lock_free_one() {
        let mut backlog = Backlog::default();
        backlog.sending(BASE.extended_by("a"), Vec::new(), LOCK_FREE);
        backlog.acknowledged(BASE);
        assert_eq!(backlog.unconfirmed().len(), 1);
    }

    #[test]
    fn the_commit_that_is_found_removes_its_own_entries_and_rules_out_the_other() {
        for (winner, left) in [(0, &["b", "c"][..]), (1, &["c"])] {
            let mut backlog = Backlog::default();
            let heads =
                [send(&mut backlog, "a", LOCK_FREE), send(&mut backlog, "b", CommitMode::Locked)];
            backlog.defer([event("c")]);
            let found = backlog.resolve(Some(heads[winner]), heads[winner].extended_by("later"));
            assert_eq!(found.unwrap().head, heads[winner]);
            assert!(backlog.unconfirmed().is_empty());
            assert_eq!(deferred(&backlog), left);
        }
    }
}
