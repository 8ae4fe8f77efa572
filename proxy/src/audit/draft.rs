//! Builds the records of one commit: each is chained to the one before it, and the last is signed.

use std::sync::LazyLock;

use dq_api::audit::{Event, FORMAT_VERSION, Fact, Head, Signature};
use jiff::Timestamp;

use super::entry::Receipt;
use crate::key_file::PrivateKey;
use crate::store::{MaintenanceEvent, NewRecord};

/// Identifies this process in the events that it writes.
static INSTANCE: LazyLock<String> = LazyLock::new(|| uuid::Uuid::now_v7().to_string());

pub struct Draft {
    pub head: Head,
    pub records: Vec<NewRecord>,
    time: Timestamp,
}

impl Draft {
    pub fn after(head: Head) -> anyhow::Result<Self> {
        let time = Timestamp::from_microsecond(Timestamp::now().as_microsecond())?;
        Ok(Self { head, records: Vec::new(), time })
    }

    pub fn add(&mut self, fact: Fact) -> anyhow::Result<Receipt> {
        let (time, instance) = (self.time, INSTANCE.clone());
        let event = Event { version: FORMAT_VERSION, time, instance, fact };
        let (text, prev) = (serde_json::to_string(&event)?, self.head.hash);
        self.head = self.head.extended_by(&text);
        let receipt = Receipt::new(self.head.seq, &event.fact);
        self.records.push(NewRecord { prev, head: self.head, event, text, signature: None });
        Ok(receipt)
    }

    /// Signs the last record added so far. Maintenance events are signed too, because they are
    /// later read and verified without the records around them.
    pub fn sign(&mut self, key: &PrivateKey) {
        for record in &mut self.records {
            if record.head == self.head || MaintenanceEvent::of(&record.event.fact).is_some() {
                record.signature.get_or_insert_with(|| signature(key, &record.head));
            }
        }
    }
}

pub fn signature(key: &PrivateKey, head: &Head) -> Signature {
    let (public_key, value) = (key.public_key(), hex::encode(key.sign(&head.message())));
    Signature { key_id: public_key.id(), public_key, value }
}
