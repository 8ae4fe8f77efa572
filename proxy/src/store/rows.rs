//! Encodes new records as one JSON array of rows for each table. A commit of any size then uses the
//! same statement, which the connection prepares only once.

use std::collections::BTreeMap;

use dq_api::audit::{Event, Fact, Hash, Head, Profile, QueryIndex, Signature};
use serde::Serialize;

use super::MaintenanceEvent;

pub struct NewRecord {
    pub prev: Hash,
    pub head: Head,
    pub event: Event,
    /// The text of `event` that was hashed.
    pub text: String,
    pub signature: Option<Signature>,
}

/// Returns five arrays: the events, the queries, the queries' tables, the outcomes and the profiles.
pub(super) fn encode(records: &[NewRecord]) -> anyhow::Result<[Array; 5]> {
    let mut arrays: [Array; 5] = Default::default();
    let [events, queries, tables, outcomes, profiles] = &mut arrays;
    let mut distinct_profiles = BTreeMap::new();
    for NewRecord { prev, head: Head { seq, hash }, event, text, signature } in records {
        let mut start_seq = None;
        if let Fact::QueryFinished(finish) = &event.fact {
            start_seq = Some(finish.start_seq);
            outcomes.push(&(finish.start_seq, finish.outcome, seq, finish.error_code))?;
        }
        let (key, signature) = signature.as_ref().map(|it| (it.public_key, &it.value)).unzip();
        let landmark = MaintenanceEvent::of(&event.fact).map(MaintenanceEvent::as_str);
        events.push(&(seq, prev, hash, key, signature, start_seq, landmark, text))?;
        let Some((index, profile)) = QueryIndex::of(event).zip(Profile::of(&event.fact)) else {
            continue;
        };
        let error_code = match event.fact {
            Fact::QueryRefused { error_code, .. } => Some(error_code),
            _ => None,
        };
        let profile_id = profile.id();
        let QueryIndex { time_us, query_id, subject, email, source, role, session, .. } = &index;
        queries.push(&(
            seq,
            time_us,
            query_id,
            subject,
            email,
            source,
            role,
            session,
            &index.outcome,
            &profile_id,
            error_code,
        ))?;
        distinct_profiles.insert(profile_id, profile.0);
        index.tables.iter().try_for_each(|name| tables.push(&(seq, time_us, name)))?;
    }
    distinct_profiles.iter().try_for_each(|profile| profiles.push(&profile))?;
    Ok(arrays)
}

/// A JSON array without its closing bracket.
pub(super) struct Array(Vec<u8>);

impl Default for Array {
    fn default() -> Self {
        Self(b"[".into())
    }
}

impl Array {
    fn push(&mut self, row: &impl Serialize) -> serde_json::Result<()> {
        if self.0.len() > 1 {
            self.0.push(b',');
        }
        serde_json::to_writer(&mut self.0, row)
    }

    pub(super) fn into_text(mut self) -> anyhow::Result<String> {
        self.0.push(b']');
        Ok(String::from_utf8(self.0)?)
    }
}
