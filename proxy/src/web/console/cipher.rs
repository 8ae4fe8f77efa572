//! Encrypts the values that a browser keeps for dq, so that it can neither read nor change them.
//! The key is derived from the log's signing key, so every replica can decrypt what another
//! encrypted.

use std::path::PathBuf;
use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key_file::PrivateKey;

pub trait Encrypted: Serialize + DeserializeOwned {
    /// Authenticated with the value, so that a value of one type cannot be decrypted as another.
    const KIND: &'static str;
    const LIFETIME: Duration;
}

pub struct Cipher {
    /// The file is read at each use, so that replicas agree after `rotate-key`, no matter when each
    /// was started.
    key_file: PathBuf,
}

impl Cipher {
    pub fn new(key_file: PathBuf) -> Self {
        Self { key_file }
    }

    /// Encrypts `value` with its expiry time, as text that is safe in a cookie or a form.
    pub fn encrypt<T: Encrypted>(&self, value: &T) -> Result<String, Error> {
        let encrypt = || -> anyhow::Result<_> {
            let mut bytes =
                serde_json::to_vec(&(Timestamp::now().checked_add(T::LIFETIME)?, value))?;
            let key = derive(&PrivateKey::load(&self.key_file)?)?;
            let nonce = key.seal_in_place_append_tag(Aad::from(T::KIND), &mut bytes)?;
            bytes.extend(nonce.as_ref());
            Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
        };
        encrypt().map_err(|cause| {
            tracing::error!("the console cannot use the signing key: {cause:#}");
            ErrorCode::Unavailable.because("dq cannot read its signing key")
        })
    }

    /// Gives `None` if the value has expired, or if `text` did not come from [`Self::encrypt`].
    pub fn decrypt<T: Encrypted>(&self, text: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (ciphertext, nonce) = bytes.split_last_chunk::<NONCE_LEN>()?;
        let decrypt_with = |key: &PrivateKey| {
            let (key, mut bytes) = (derive(key).ok()?, ciphertext.to_vec());
            let json =
                key.open_in_place(Nonce::from(nonce), Aad::from(T::KIND), &mut bytes).ok()?;
            serde_json::from_slice::<(Timestamp, T)>(json).ok()
        };
        let (expires_at, value) =
            PrivateKey::load_all(&self.key_file).ok()?.iter().find_map(decrypt_with)?;
        (Timestamp::now() < expires_at).then_some(value)
    }
}

fn derive(signing_key: &PrivateKey) -> anyhow::Result<RandomizedNonceKey> {
    // Changing this label would sign everyone out.
    let secret = signing_key.derive_secret("dq console seal v1")?;
    Ok(RandomizedNonceKey::new(&AES_256_GCM, secret.as_ref())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Encrypted for u8 {
        const KIND: &'static str = "lasting";
        const LIFETIME: Duration = Duration::from_hours(1);
    }

    impl Encrypted for u16 {
        const KIND: &'static str = "fleeting";
        const LIFETIME: Duration = Duration::ZERO;
    }

    #[test]
    fn decryption_needs_the_whole_unexpired_value_its_type_and_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let [cipher, other] = ["one", "another"].map(|name| {
            PrivateKey::create(&folder.path().join(name)).unwrap();
            Cipher::new(folder.path().join(name))
        });
        let encrypted = cipher.encrypt(&7_u8).unwrap();
        assert_eq!(cipher.decrypt(&encrypted), Some(7_u8));
        assert_eq!(cipher.decrypt::<u16>(&encrypted), None);
        assert_eq!(other.decrypt::<u8>(&encrypted), None);
        assert!((0..encrypted.len()).all(|end| cipher.decrypt::<u8>(&encrypted[..end]).is_none()));
        assert_eq!(cipher.decrypt::<u16>(&cipher.encrypt(&7_u16).unwrap()), None);
    }
}
