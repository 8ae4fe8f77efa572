//! Works out which keys have signed the log and how far it was pruned.
//!
//! Only the key file is trusted. Each key confirms the key before it, so the key changes are
//! followed backwards from the current key, and a pruning counts only if one of those keys signed
//! it.

use std::path::Path;

use anyhow::bail;
use dq_api::audit::{Fact, Head, LoggedChange, PublicKey, Record};

use super::keys;
use crate::store::{MaintenanceEvent, StoreConnection};

pub struct History {
    pub head: Head,
    /// Every key that has signed the log.
    pub keys: Vec<PublicKey>,
    /// The last pruned record, which the oldest remaining record must extend.
    pub pruned_through: Head,
    /// Every `key_changed` record that was pruned.
    pub pruned_key_changes: Vec<Record>,
    /// The last `mappings_changed` event that was pruned.
    pub pruned_change: Option<LoggedChange>,
}

impl History {
    pub async fn read(connection: &mut StoreConnection, key_file: &Path) -> anyhow::Result<Self> {
        let tip = connection.tip().await?;
        let mut history = Self {
            head: tip.head,
            keys: vec![keys::signer_of(&tip, key_file)?.public_key()],
            pruned_through: Head::EMPTY,
            pruned_key_changes: Vec::new(),
            pruned_change: None,
        };
        let end = tip.head.seq.saturating_add(1);
        let mut before = end;
        while let Some(record) =
            connection.last_maintenance_event(MaintenanceEvent::KeyConfirmed, before).await?
        {
            let Some(Fact::KeyConfirmed { previous_key }) = history.verified_fact(&record) else {
                bail!("record {}: it is not a signed change of the key", record.seq);
            };
            history.keys.push(previous_key);
            before = record.seq;
        }
        if let Some(record) =
            connection.last_maintenance_event(MaintenanceEvent::LogPruned, end).await?
        {
            let Some(Fact::LogPruned { through, key_changes, last_change }) =
                history.verified_fact(&record)
            else {
                bail!("record {}: it is not a signed pruning", record.seq);
            };
            let signatures = key_changes.iter().filter_map(|change| change.signature.as_ref());
            history.keys.extend(signatures.map(|signature| signature.public_key));
            (history.pruned_through, history.pruned_key_changes) = (through, key_changes);
            history.pruned_change = last_change;
        }
        Ok(history)
    }

    /// The record's fact, if one of the keys found so far signed the record.
    fn verified_fact(&self, record: &Record) -> Option<Fact> {
        record.signed_fact().filter(|(signer, _)| self.keys.contains(signer)).map(|(_, fact)| fact)
    }
}
