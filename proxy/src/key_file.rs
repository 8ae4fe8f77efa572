//! Ed25519 private keys on disk, as PKCS#8 in PEM, which `openssl pkey` reads too.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::PublicKey;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use crate::config;

pub struct PrivateKey {
    pair: Ed25519KeyPair,
    public_key: PublicKey,
}

impl PrivateKey {
    /// Writes a new key that only its owner can read. It never replaces a file.
    pub fn create(path: &Path) -> anyhow::Result<()> {
        let write = || -> anyhow::Result<()> {
            let der = BASE64_STANDARD.encode(Ed25519KeyPair::generate()?.to_pkcs8v1()?);
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            writeln!(file, "-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----")?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot create the key {}", path.display()))
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = config::read_text(path)?;
        let parse = || {
            let der = PrivatePkcs8KeyDer::from_pem_slice(text.as_bytes()).ok()?;
            let pair = Ed25519KeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()?;
            let public_key = PublicKey(pair.public_key().as_ref().try_into().ok()?);
            Some(Self { pair, public_key })
        };
        parse().ok_or_else(|| anyhow!("{} is not an Ed25519 private key in PEM", path.display()))
    }

    pub fn public_key(&self) -> PublicKey {
        self.public_key
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.pair.sign(message).as_ref().to_vec()
    }
}
