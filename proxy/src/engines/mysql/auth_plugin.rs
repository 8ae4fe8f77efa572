//! The client's side of the authentication plugins.

use anyhow::{Context, anyhow, bail, ensure};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256, digest};
use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

/// The server's two replies in `caching_sha2_password`, and the client's request for its RSA key.
const CACHED: &[u8] = &[3];
const NOT_CACHED: &[u8] = &[4];
const SEND_KEY: u8 = 2;

#[derive(Debug, Clone, Copy)]
pub enum AuthPlugin {
    Native,
    CachingSha2,
    /// Sends the password itself, as PAM, LDAP and cloud tokens require.
    Clear,
}

#[derive(Clone, Copy)]
pub struct Channel {
    /// The connection cannot be read by others: it uses TLS or a Unix socket.
    pub private: bool,
    /// The other end is known to be the server.
    pub verified: bool,
}

impl AuthPlugin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "mysql_native_password",
            Self::CachingSha2 => "caching_sha2_password",
            Self::Clear => "mysql_clear_password",
        }
    }

    pub fn named(name: &[u8]) -> anyhow::Result<Self> {
        let mut all = [Self::Native, Self::CachingSha2, Self::Clear].into_iter();
        all.find(|plugin| plugin.name().as_bytes() == name).with_context(|| {
            format!("the account logs in by {}, which dq does not have", name.escape_ascii())
        })
    }

    /// The client's first response to the server's nonce.
    pub fn first_response(
        self,
        password: &str,
        nonce: &[u8],
        channel: Channel,
    ) -> anyhow::Result<Vec<u8>> {
        let hash = |algorithm, bytes: &[u8]| digest(algorithm, bytes).as_ref().to_vec();
        Ok(match self {
            _ if password.is_empty() => Vec::new(),
            Self::Native => {
                let once = hash(&SHA1, password.as_bytes());
                xor(&once, &hash(&SHA1, &[nonce, &hash(&SHA1, &once)].concat()))
            }
            Self::CachingSha2 => {
                let once = hash(&SHA256, password.as_bytes());
                xor(&once, &hash(&SHA256, &[&hash(&SHA256, &once), nonce].concat()))
            }
            Self::Clear => {
                ensure!(channel.verified, "the server wants the password itself: verify its TLS");
                terminated(password)
            }
        })
    }

    /// The client's response to further `data` from the server, if the plugin requires one.
    pub fn next_response(
        self,
        data: &[u8],
        password: &str,
        nonce: &[u8],
        channel: Channel,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(match (self, data) {
            (Self::CachingSha2, CACHED) => None,
            (Self::CachingSha2, NOT_CACHED) if channel.private => Some(terminated(password)),
            (Self::CachingSha2, NOT_CACHED) => Some(vec![SEND_KEY]),
            (Self::CachingSha2, key) => Some(encrypt(&xor(&terminated(password), nonce), key)?),
            _ => bail!("the server asks for more than {} has", self.name()),
        })
    }
}

pub fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn xor(bytes: &[u8], mask: &[u8]) -> Vec<u8> {
    bytes.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}

fn encrypt(secret: &[u8], pem: &[u8]) -> anyhow::Result<Vec<u8>> {
    let key = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok();
    let key = key.and_then(|der| PublicEncryptingKey::from_der(&der).ok());
    let key = key.and_then(|key| OaepPublicEncryptingKey::new(key).ok());
    let key = key.context("the server's RSA key cannot be used: use TLS")?;
    let mut sealed = vec![0; key.ciphertext_size()];
    let sealed = key.encrypt(&OAEP_SHA1_MGF1SHA1, secret, &mut sealed, None);
    Ok(sealed.map_err(|_| anyhow!("the password is too long for RSA: use TLS"))?.to_vec())
}
