//! Ed25519 private keys on disk, as PKCS#8 in PEM, which `openssl pkey` reads too.

use std::path::{Path, PathBuf};

use anyhow::Context;
use aws_lc_rs::encoding::{AsBigEndian, Curve25519SeedBin};
use aws_lc_rs::hmac;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::PublicKey;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use crate::{config, files};

pub struct PrivateKey {
    pair: Ed25519KeyPair,
    public_key: PublicKey,
    file: PathBuf,
}

impl PrivateKey {
    /// Writes a new key that only its owner can read. Returns false, and changes nothing, if the
    /// file exists.
    pub fn create(path: &Path) -> anyhow::Result<bool> {
        files::create_private(path, &Self::generate(path)?.to_pem()?)
            .with_context(|| format!("cannot create the key {}", path.display()))
    }

    /// Generates a key that belongs in `file`, without writing it.
    pub fn generate(file: &Path) -> anyhow::Result<Self> {
        Self::new(Ed25519KeyPair::generate()?, file).context("cannot generate a key")
    }

    /// Loads the first key in the file.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::load_all(path)?.swap_remove(0))
    }

    /// Loads every key in the file, and fails if there is none. The log's key file holds two keys
    /// during a key change.
    pub fn load_all(path: &Path) -> anyhow::Result<Vec<Self>> {
        let text = config::read_text(path)?;
        let keys = PrivatePkcs8KeyDer::pem_slice_iter(text.as_bytes()).map(|der| {
            Self::new(Ed25519KeyPair::from_pkcs8(der.ok()?.secret_pkcs8_der()).ok()?, path)
        });
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        keys.with_context(|| format!("{} is not an Ed25519 private key in PEM", path.display()))
    }

    fn new(pair: Ed25519KeyPair, file: &Path) -> Option<Self> {
        let public_key = PublicKey(pair.public_key().as_ref().try_into().ok()?);
        Some(Self { pair, public_key, file: file.to_owned() })
    }

    pub fn to_pem(&self) -> anyhow::Result<String> {
        let der = BASE64_STANDARD.encode(self.pair.to_pkcs8v1()?);
        Ok(format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"))
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn public_key(&self) -> PublicKey {
        self.public_key
    }

    /// Derives a 32-byte secret for another `purpose`. The secret does not reveal this key.
    pub fn derive_secret(&self, purpose: &str) -> anyhow::Result<hmac::Tag> {
        let seed: Curve25519SeedBin<'_> = self.pair.seed()?.as_be_bytes()?;
        Ok(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, seed.as_ref()), purpose.as_bytes()))
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.pair.sign(message).as_ref().to_vec()
    }
}
