//! What the log's landmarks prove, starting from the one thing that is trusted: the key file.

use std::path::Path;

use anyhow::bail;
use dq_api::audit::{Fact, Head, LoggedChange, PublicKey, Record};

use super::keys;
use crate::store::{Landmark, StoreConnection};

pub struct History {
    pub head: Head,
    /// Every key that has signed the log.
    pub keys: Vec<PublicKey>,
    /// What the first record must extend.
    pub pruned_through: Head,
    pub pruned_key_changes: Vec<Record>,
    pub pruned_change: Option<LoggedChange>,
}

impl History {
    pub async fn read(link: &mut StoreConnection, key_file: &Path) -> anyhow::Result<Self> {
        let tip = link.tip().await?;
        let mut history = Self {
            head: tip.head,
            keys: vec![keys::signer_of(&tip, key_file)?.public_key()],
            pruned_through: Head::EMPTY,
            pruned_key_changes: Vec::new(),
            pruned_change: None,
        };
        let end = tip.head.seq.saturating_add(1);
        let mut before = end;
        while let Some(record) = link.landmark(Landmark::KeyConfirmed, before).await? {
            let Some(Fact::KeyConfirmed { previous_key }) = history.proved_by(&record) else {
                bail!("record {}: it is not a signed change of the key", record.seq);
            };
            history.keys.push(previous_key);
            before = record.seq;
        }
        if let Some(record) = link.landmark(Landmark::LogPruned, end).await? {
            let Some(Fact::LogPruned { through, key_changes, last_change }) =
                history.proved_by(&record)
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

    fn proved_by(&self, record: &Record) -> Option<Fact> {
        record.signed_fact().filter(|(signer, _)| self.keys.contains(signer)).map(|(_, fact)| fact)
    }
}
