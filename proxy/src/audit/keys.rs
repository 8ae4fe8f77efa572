//! Finds and changes the key that signs the log. The current key is the one that signed the last
//! record, and the key file must hold it.

use std::path::Path;

use anyhow::{Context, ensure};
use dq_api::audit::{Fact, Head, PublicKey};

use super::draft::Draft;
use super::history::History;
use crate::key_file::PrivateKey;
use crate::store::{self, Store, Tip};

/// The key whose valid signature is on the last record. The caller must still check that the key is
/// its own: extending a forged record would put a real signature on the forgery.
pub fn claimed_signer(tip: &Tip) -> anyhow::Result<PublicKey> {
    let signature = tip.signature.as_ref().filter(|signature| signature.covers(&tip.head));
    signature.map(|signature| signature.public_key).with_context(|| {
        format!(
            "the log's last record, {}, has no valid signature: the store was tampered with",
            tip.head.seq
        )
    })
}

/// Loads the private key that signed the last record. The file is read on every call, so that a
/// running proxy follows a key change.
pub fn signer_of(tip: &Tip, file: &Path) -> anyhow::Result<PrivateKey> {
    let (signer, keys) = (claimed_signer(tip)?, PrivateKey::load_all(file)?);
    let held: Vec<_> = keys.iter().map(|key| key.public_key().id()).collect();
    keys.into_iter().find(|key| key.public_key() == signer).with_context(|| {
        format!(
            "the log is signed by the key {}, and store.signing_key_file holds the key {}",
            signer.id(),
            held.join(" and ")
        )
    })
}

/// Writes the first event of a new store. Returns false if another replica has already done so.
pub async fn begin_log(store: &Store, key: &PrivateKey) -> anyhow::Result<bool> {
    store::with_timeout(async {
        let transaction = store.connect().await?.begin().await?;
        let mut draft = Draft::after(Head::EMPTY)?;
        if transaction.tip().head == Head::EMPTY {
            draft.add(Fact::LogCreated { public_key: key.public_key() })?;
            draft.sign(key);
        }
        transaction.commit(&draft.records).await?.close().await;
        Ok(!draft.records.is_empty())
    })
    .await
}

/// Changes the log's key in one transaction. The last record is then signed by `new`, so a proxy
/// needs only that key. Returns the number of the `key_changed` record.
pub async fn change_key(store: &Store, old: &PrivateKey, new: &PrivateKey) -> anyhow::Result<u64> {
    store::with_timeout(async {
        let transaction = store.connect().await?.begin().await?;
        let previous_key = claimed_signer(transaction.tip())?;
        ensure!(previous_key == old.public_key(), "someone else has just changed the key");
        let mut draft = Draft::after(transaction.tip().head)?;
        let changed = draft.add(Fact::KeyChanged { public_key: new.public_key() })?;
        draft.sign(old);
        draft.add(Fact::KeyConfirmed { previous_key })?;
        draft.sign(new);
        transaction.commit(&draft.records).await?.close().await;
        Ok(changed.seq)
    })
    .await
}

/// Every key that has signed the log, including the current one.
pub async fn keys_used(store: &Store, file: &Path) -> anyhow::Result<Vec<PublicKey>> {
    store::with_timeout(async { Ok(History::read(&mut store.connect().await?, file).await?.keys) })
        .await
}
