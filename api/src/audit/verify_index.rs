//! Checks each record's search columns against its event.
//!
//! The row of a finished query shows its outcome already at the query's first record. That claim is
//! kept until the `query_finished` record confirms it.

use std::collections::BTreeMap;

use super::verdict::broken;
use super::{Broken, Event, Fact, Finish, Head, Outcome, Profile, QueryIndex, Record};
use crate::ErrorCode;

const INDEX_MISMATCH: &str = "its search columns do not match its event";

#[derive(Debug, Default)]
pub struct IndexVerifier {
    /// The outcomes that rows have announced and that were not yet seen. The key is the `seq` of
    /// the expected `query_finished`, and the value is the start's `seq` and the query's id.
    claimed_finishes: BTreeMap<u64, (u64, String)>,
}

impl IndexVerifier {
    /// Checks the next record. `base` is the head that the log's first record extends: a query that
    /// started at or before it may have no row.
    pub fn push(
        &mut self,
        record: &Record,
        event: &Event,
        base: Option<Head>,
    ) -> Result<(), Broken> {
        let finish = match &event.fact {
            Fact::QueryFinished(finish) => Some(finish),
            _ => None,
        };
        if let Some((start, query_id)) = self.claimed_finishes.remove(&record.seq)
            && finish.is_none_or(|finish| finish.query_id.to_string() != query_id)
        {
            return broken(start, INDEX_MISMATCH);
        }
        let matches = match (finish, QueryIndex::of(event), &record.index) {
            (Some(finish), _, Some(stored)) => is_finished_by(stored, finish, record.seq),
            (Some(finish), _, None) => base.is_some_and(|base| finish.start_seq <= base.seq),
            (None, Some(derived), Some(stored)) => {
                self.is_index_of_start(record.seq, stored, derived)
            }
            (None, derived, stored) => derived.is_none() && stored.is_none(),
        };
        match (matches && has_right_extended_index(record, &event.fact), record.stray_rows) {
            (true, false) => Ok(()),
            (true, true) => broken(record.seq, "it has search rows that belong to no query"),
            (false, _) => broken(finish.map_or(record.seq, |it| it.start_seq), INDEX_MISMATCH),
        }
    }

    /// Checks that the log held every outcome that a row announced.
    pub fn finish(&self) -> Result<(), Broken> {
        if let Some((finish, (start, _))) = self.claimed_finishes.first_key_value() {
            let problem =
                format!("its search columns name an outcome at record {finish}, which is missing");
            return broken(*start, problem);
        }
        Ok(())
    }

    fn is_index_of_start(
        &mut self,
        seq: u64,
        stored: &QueryIndex,
        mut derived: QueryIndex,
    ) -> bool {
        if let Some(finish_seq) = stored.finish_seq.filter(|finish_seq| *finish_seq > seq)
            && derived.outcome == Outcome::Running.as_str()
        {
            let claim = (seq, derived.query_id.clone());
            if self.claimed_finishes.insert(finish_seq, claim).is_some() {
                return false;
            }
            (derived.outcome, derived.finish_seq) = (stored.outcome.clone(), Some(finish_seq));
        }
        *stored == derived
    }
}

fn is_finished_by(stored: &QueryIndex, finish: &Finish, seq: u64) -> bool {
    stored.finish_seq == Some(seq)
        && stored.query_id == finish.query_id.to_string()
        && stored.outcome == finish.outcome.as_str()
}

/// A search reads the event of every row that has no profile, but assumes that such a query has no
/// `reads`. So a profile may be missing only from a query that release 0.1.0 could have logged.
fn has_right_extended_index(record: &Record, fact: &Fact) -> bool {
    let (Some(stored), Some(index)) = (&record.extended_index, &record.index) else { return true };
    let has_error = |code: Option<ErrorCode>| {
        let expected = code.filter(|_| stored.profile.is_some());
        stored.error_code.as_deref() == expected.map(ErrorCode::as_str)
    };
    let (query, has_right_error) = match fact {
        Fact::QueryFinished(finish) => return has_error(finish.error_code),
        Fact::QueryRefused { query, error_code } => (query, has_error(Some(*error_code))),
        // The error of a finished query is checked at the record of its outcome.
        Fact::QueryStarted { query, .. } => (query, index.finish_seq.is_some() || has_error(None)),
        _ => return false,
    };
    has_right_error
        && match &stored.profile {
            Some(id) => Profile::of(fact).is_some_and(|derived| derived.id() == *id),
            None => query.reads.is_empty() && !query.reads_complete,
        }
}
