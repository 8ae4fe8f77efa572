//! Checks a log, one record at a time, trusting nothing but an [`Anchor`].

use super::verdict::broken;
use super::verify_index::IndexVerifier;
use super::{
    Anchor, Broken, Event, FORMAT_VERSION, Fact, Head, LoggedChange, PublicKey, Record, Verified,
};
use crate::Revision;

/// Verifies a log as a stream. Its memory grows only with the number of queries that were running
/// at the same time.
#[derive(Debug)]
pub struct Verifier {
    anchor: Anchor,
    /// The head that the first record claims to extend.
    base: Option<Head>,
    /// Whether the records before `base` are known to be pruned, or there are none.
    start_is_accounted_for: bool,
    pruned_through: u64,
    head: Head,
    signed_through: u64,
    /// The key that must sign the current commit.
    key: Option<PublicKey>,
    /// The key of a `key_changed` in the current commit. It replaces `key` after that commit.
    next_key: Option<PublicKey>,
    signers: Vec<PublicKey>,
    /// The anchor's key, and the keys that succeeded it according to pruned `key_changed` records.
    known_keys: Vec<PublicKey>,
    index: IndexVerifier,
    last_change: Option<LoggedChange>,
    /// The first query after the anchor's head that ran under a revision of the mappings that was
    /// never logged.
    first_forged_query: Option<u64>,
    may_resume: bool,
}

impl Verifier {
    pub fn new(anchor: Anchor) -> Self {
        Self {
            anchor,
            base: None,
            start_is_accounted_for: false,
            pruned_through: 0,
            head: Head::EMPTY,
            signed_through: 0,
            key: None,
            next_key: None,
            signers: Vec::new(),
            known_keys: Vec::from_iter(anchor.public_key),
            index: IndexVerifier::default(),
            last_change: None,
            first_forged_query: None,
            may_resume: false,
        }
    }

    /// Creates a verifier for a part of a log, which may begin right after the anchor's head. Never
    /// use it for a store: it would not notice that every record up to that head was deleted.
    pub fn resuming(anchor: Anchor) -> Self {
        Self { may_resume: true, ..Self::new(anchor) }
    }

    /// The head of the last record that was checked.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Lets the records end before the anchor's head, as those of an older export do.
    pub fn allow_earlier_end(&mut self) {
        self.anchor.head = self.anchor.head.filter(|seen| seen.seq <= self.head.seq);
    }

    /// Checks the next record, and returns its event.
    pub fn push(&mut self, record: &Record) -> Result<Event, Broken> {
        self.check_chain(record)?;
        let event = match serde_json::from_str::<Event>(&record.event) {
            Ok(event) if event.version <= FORMAT_VERSION => event,
            _ => return broken(record.seq, "this release of dq cannot read its event"),
        };
        self.index.push(record, &event, self.base)?;
        match event.fact {
            Fact::LogCreated { public_key } if record.seq == 1 => self.key = Some(public_key),
            Fact::KeyChanged { public_key } => self.next_key = Some(public_key),
            Fact::LogPruned { through, ref key_changes, last_change } => {
                self.start_is_accounted_for |= self.base == Some(through);
                self.pruned_through = through.seq;
                key_changes.iter().for_each(|change| self.follow_pruned_key_change(change));
                // A part of a log may begin after a later change than that one.
                if self.base == Some(through) {
                    self.last_change = self.last_change.or(last_change);
                }
            }
            Fact::MappingsChanged { revision, sha256, .. } => {
                self.last_change = Some(LoggedChange { seq: record.seq, revision, sha256 });
            }
            Fact::QueryStarted { ref query, .. } => self.check_revision(record.seq, query.revision),
            _ => {}
        }
        self.check_signature(record)?;
        Ok(event)
    }

    pub fn finish(self) -> Result<Verified, Broken> {
        let Some(base) = self.base else {
            return broken(1, "it is missing: the log is empty");
        };
        let first_seq = base.seq + 1;
        if !self.start_is_accounted_for {
            let problem = "it is missing, and no signed event says that it was pruned";
            return broken(self.pruned_through.saturating_add(1).min(base.seq), problem);
        }
        if let Some(seen) = self.anchor.head.filter(|seen| seen.seq > self.head.seq) {
            let problem = format!("it is missing: the log once reached record {}", seen.seq);
            return broken(self.head.seq + 1, problem);
        }
        let Some(public_key) = self.key.filter(|_| self.signed_through == self.head.seq) else {
            return broken(self.signed_through + 1, "no signature covers it");
        };
        self.index.finish()?;
        match (self.anchor.public_key, self.first_forged_query) {
            (Some(known), _) if !self.signers.iter().any(|key| self.known_keys.contains(key)) => {
                broken(first_seq, format!("the log is not signed by the known key {}", known.id()))
            }
            (_, Some(seq)) => broken(
                seq,
                format!(
                    "its query ran under mappings that were written into the store past the log. The chain is whole: once that is dealt with, go on with `dqctl audit verify --reset --head {}`",
                    self.head
                ),
            ),
            _ => Ok(Verified {
                first_seq,
                head: self.head,
                public_key,
                last_change: self.last_change,
            }),
        }
    }

    /// Notes a query that ran under an unlogged revision. It is reported only by `finish`, so that
    /// it neither hides a later problem nor stops pruning.
    fn check_revision(&mut self, seq: u64, revision: Option<Revision>) {
        let is_forged = match self.last_change {
            Some(last) => revision != Some(last.revision),
            None => self.base == Some(Head::EMPTY),
        };
        if is_forged && self.anchor.head.is_none_or(|seen| seen.seq < seq) {
            self.first_forged_query.get_or_insert(seq);
        }
    }

    fn follow_pruned_key_change(&mut self, change: &Record) {
        if let Some((signer, Fact::KeyChanged { public_key })) = change.signed_fact()
            && self.known_keys.contains(&signer)
            && !self.known_keys.contains(&public_key)
        {
            self.known_keys.push(public_key);
        }
    }

    fn check_chain(&mut self, record: &Record) -> Result<(), Broken> {
        if self.base.is_none() {
            let base = if record.seq > 1 { record.parent() } else { Head::EMPTY };
            self.start_is_accounted_for =
                base == Head::EMPTY || (self.may_resume && Some(base) == self.anchor.head);
            (self.base, self.head, self.signed_through) = (Some(base), base, base.seq);
            self.check_against_anchor()?;
        }
        let expected = self.head.extended_by(&record.event);
        if record.seq != expected.seq {
            let problem = format!("it is missing or moved: record {} is in its place", record.seq);
            return broken(expected.seq, problem);
        }
        if record.prev != self.head.hash {
            return broken(record.seq, "it does not follow from the record before it");
        }
        if record.hash != expected.hash {
            return broken(record.seq, "its event does not match its hash");
        }
        self.head = expected;
        self.check_against_anchor()
    }

    fn check_against_anchor(&self) -> Result<(), Broken> {
        match self.anchor.head {
            Some(seen) if seen.seq == self.head.seq && seen != self.head => {
                broken(seen.seq, "the log up to here is not the one that was seen before")
            }
            _ => Ok(()),
        }
    }

    fn check_signature(&mut self, record: &Record) -> Result<(), Broken> {
        let Some(signature) = &record.signature else {
            return Ok(());
        };
        let key = *self.key.get_or_insert(signature.public_key);
        if signature.public_key != key {
            return broken(record.seq, format!("it is not signed by the log's key {}", key.id()));
        }
        if !signature.covers(&self.head) {
            let problem =
                format!("the signature of its commit, at record {}, is wrong", record.seq);
            return broken(self.signed_through + 1, problem);
        }
        self.key = Some(self.next_key.take().unwrap_or(key));
        if self.signers.last() != Some(&key) {
            self.signers.push(key);
        }
        self.signed_through = record.seq;
        Ok(())
    }
}
