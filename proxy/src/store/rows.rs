//! Encodes new records as JSON, with one value for each table. A commit of any size then uses the
//! same statement, which the connection prepares only once.

use std::collections::BTreeMap;

use dq_api::audit::{Event, Fact, Hash, Head, Profile, QueryIndex, Signature, Term};
use serde::Serialize;

use super::MaintenanceEvent;
use super::statement::Value;

pub struct NewRecord {
    pub prev: Hash,
    pub head: Head,
    pub event: Event,
    /// The text of `event` that was hashed.
    pub text: String,
    pub signature: Option<Signature>,
}

/// Returns the arguments of `dq_append`. The last holds the events' texts end to end, because inside
/// JSON each would have to be escaped and parsed. An event's row gives its text's first byte, counted
/// from 1, and its length.
pub(super) fn encode(records: &[NewRecord]) -> anyhow::Result<[Value; 6]> {
    let [mut events, mut queries, mut tables]: [Array; 3] = Default::default();
    let (mut outcomes, mut profiles, mut texts) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let (mut last_terms, mut profile_id) = (Vec::new(), String::new());
    for NewRecord { prev, head: Head { seq, hash }, event, text, signature } in records {
        let mut start_seq = None;
        if let Fact::QueryFinished(finish) = &event.fact {
            start_seq = Some(finish.start_seq);
            outcomes.insert(finish.start_seq, (finish.outcome, seq, finish.error_code));
        }
        let (key, signature) = signature.as_ref().map(|it| (it.public_key, &it.value)).unzip();
        let landmark = MaintenanceEvent::of(&event.fact).map(MaintenanceEvent::as_str);
        events.push(&(
            seq,
            prev,
            hash,
            key,
            signature,
            start_seq,
            landmark,
            texts.len() + 1,
            text.len(),
        ))?;
        texts.extend_from_slice(text.as_bytes());
        let Some((index, terms)) = QueryIndex::of(event).zip(Term::all_of(&event.fact)) else {
            continue;
        };
        let error_code = match event.fact {
            Fact::QueryRefused { error_code, .. } => Some(error_code),
            _ => None,
        };
        // Under load, most queries have the same terms as the one before.
        if terms != last_terms {
            let profile = Profile::new(&terms);
            (last_terms, profile_id) = (terms, profile.id());
            profiles.insert(profile_id.clone(), profile.0);
        }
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
        index.tables.iter().try_for_each(|name| tables.push(&(seq, time_us, name)))?;
    }
    Ok([
        events.into_value()?,
        queries.into_value()?,
        tables.into_value()?,
        Value::Text(Some(serde_json::to_string(&outcomes)?)),
        Value::Text(Some(serde_json::to_string(&Vec::from_iter(profiles))?)),
        Value::Bytes(texts),
    ])
}

/// A JSON array without its closing bracket.
struct Array(Vec<u8>);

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

    fn into_value(mut self) -> anyhow::Result<Value> {
        self.0.push(b']');
        Ok(Value::Text(Some(String::from_utf8(self.0)?)))
    }
}
