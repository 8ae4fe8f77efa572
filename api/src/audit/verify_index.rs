//! Checks each record's search columns against its event.
//!
//! The row of a finished query shows its outcome already at the query's first record. That claim is
//! kept until the `query_finished` record confirms it.

use std::collections::BTreeMap;

use super::verdict::broken;
use super::{Broken, Event, Fact, Finish, Head, Outcome, QueryIndex, Record};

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
        match (matches, record.stray_rows) {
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
