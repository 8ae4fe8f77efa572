//! Values that a browser keeps for dq and can neither read nor change. The key is derived from the
//! log's signing key, so every replica opens what any other sealed.

use std::path::PathBuf;
use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key_file::PrivateKey;

pub trait Sealed: Serialize + DeserializeOwned {
    /// Keeps a value of one kind from being opened as another.
    const KIND: &'static str;
    const LIFETIME: Duration;
}

pub struct Seal {
    /// Read at each use, so that replicas agree after `rotate-key` whenever each was started.
    key_file: PathBuf,
}

impl Seal {
    pub fn new(key_file: PathBuf) -> Self {
        Self { key_file }
    }

    /// Text that is safe in a cookie or a form.
    pub fn close<T: Sealed>(&self, value: &T) -> Result<String, Error> {
        let close = || -> anyhow::Result<_> {
            let mut bytes =
                serde_json::to_vec(&(Timestamp::now().checked_add(T::LIFETIME)?, value))?;
            let key = derive(&PrivateKey::load(&self.key_file)?)?;
            let nonce = key.seal_in_place_append_tag(Aad::from(T::KIND), &mut bytes)?;
            bytes.extend(nonce.as_ref());
            Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
        };
        close().map_err(|cause| {
            tracing::error!("the console cannot use the signing key: {cause:#}");
            ErrorCode::Unavailable.because("dq cannot read its signing key")
        })
    }

    /// `None` if it is too old, or not what [`Self::close`] gave.
    pub fn open<T: Sealed>(&self, text: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (sealed, nonce) = bytes.split_last_chunk::<NONCE_LEN>()?;
        let open_with = |key: &PrivateKey| {
            let (key, mut bytes) = (derive(key).ok()?, sealed.to_vec());
            let json =
                key.open_in_place(Nonce::from(nonce), Aad::from(T::KIND), &mut bytes).ok()?;
            serde_json::from_slice::<(Timestamp, T)>(json).ok()
        };
        let (ends, value) =
            PrivateKey::load_all(&self.key_file).ok()?.iter().find_map(open_with)?;
        (Timestamp::now() < ends).then_some(value)
    }
}

fn derive(signing_key: &PrivateKey) -> anyhow::Result<RandomizedNonceKey> {
    let secret = signing_key.derive_secret("dq console seal v1")?;
    Ok(RandomizedNonceKey::new(&AES_256_GCM, secret.as_ref())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sealed for u8 {
        const KIND: &'static str = "lasting";
        const LIFETIME: Duration = Duration::from_hours(1);
    }

    impl Sealed for u16 {
        const KIND: &'static str = "fleeting";
        const LIFETIME: Duration = Duration::ZERO;
    }

    #[test]
    fn a_value_opens_only_whole_in_time_as_its_kind_and_with_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let [seal, other] = ["one", "another"].map(|name| {
            PrivateKey::create(&folder.path().join(name)).unwrap();
            Seal::new(folder.path().join(name))
        });
        let closed = seal.close(&7_u8).unwrap();
        assert_eq!(seal.open(&closed), Some(7_u8));
        assert_eq!(seal.open::<u16>(&closed), None);
        assert_eq!(other.open::<u8>(&closed), None);
        assert!((0..closed.len()).all(|end| seal.open::<u8>(&closed[..end]).is_none()));
        assert_eq!(seal.open::<u16>(&seal.close(&7_u16).unwrap()), None);
    }
}
