//! The TLS options in a database's URL, and the TLS client that they describe. Each `sslmode` has
//! libpq's meaning, except that naming a CA always rules out a connection without TLS.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_rustls::TlsConnector;

use super::{certificate, choose};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    const NAMES: &[(&str, Self)] = &[
        ("disable", Self::Disable),
        ("allow", Self::Allow),
        ("prefer", Self::Prefer),
        ("require", Self::Require),
        ("verify-ca", Self::VerifyCa),
        ("verify-full", Self::VerifyFull),
    ];
}

#[derive(Debug, Default)]
pub struct Tls {
    pub mode: Option<SslMode>,
    pub system_roots: bool,
    pub root_file: Option<PathBuf>,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl Tls {
    pub const OPTIONS: &str = "sslmode, sslrootcert, sslcert and sslkey";

    /// Takes one option of a URL, and returns false if it is none of [`Self::OPTIONS`]. A relative
    /// path starts from `folder`.
    pub fn set(&mut self, key: &str, value: &str, folder: &Path) -> anyhow::Result<bool> {
        match key {
            "sslmode" => self.mode = Some(choose(value, SslMode::NAMES)?),
            "sslrootcert" if value == "system" => self.system_roots = true,
            "sslrootcert" => self.root_file = Some(folder.join(value)),
            "sslcert" => self.certificate_file = Some(folder.join(value)),
            "sslkey" => self.key_file = Some(folder.join(value)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The mode in effect. An operator who names a CA expects it to be checked, so the modes that
    /// would fall back to a plain connection then become `verify-ca`.
    pub fn mode(&self) -> SslMode {
        match self.mode {
            None if self.system_roots => SslMode::VerifyFull,
            None | Some(SslMode::Allow | SslMode::Prefer) if self.root_file.is_some() => {
                SslMode::VerifyCa
            }
            mode => mode.unwrap_or(SslMode::Prefer),
        }
    }

    pub fn ensure_key_pair(&self) -> anyhow::Result<()> {
        let paired = self.certificate_file.is_some() == self.key_file.is_some();
        ensure!(paired, "give both `sslcert` and `sslkey`, or neither");
        Ok(())
    }

    pub fn verifies(&self) -> bool {
        self.root_file.is_some() || self.mode() == SslMode::VerifyFull
    }

    pub fn check(&self) -> anyhow::Result<()> {
        // Anyone can get a certificate from a public CA, so only the name in it proves anything.
        let checks_name = self.mode() == SslMode::VerifyFull;
        ensure!(
            checks_name || !self.system_roots,
            "`sslrootcert=system` needs `sslmode=verify-full`"
        );
        let has_root = self.mode() != SslMode::VerifyCa || self.root_file.is_some();
        ensure!(has_root, "`sslmode=verify-ca` needs `sslrootcert`, the file of your own CA");
        self.ensure_key_pair()?;
        self.connector().map(drop)
    }

    /// Reads the certificate files again, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> anyhow::Result<TlsConnector> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(
                self.verifier(provider.signature_verification_algorithms)?,
            ));
        let config = match (&self.certificate_file, &self.key_file) {
            (Some(certificate), Some(key)) => {
                let context_message = || format!("{} holds no unencrypted PEM key", key.display());
                let key = PrivateKeyDer::from_pem_slice(&read(key)?)
                    .ok()
                    .with_context(context_message)?;
                let key = provider.key_provider.load_private_key(key)?;
                let identity = CertifiedKey::new(certificates(certificate)?, key);
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            _ => config.with_no_client_auth(),
        };
        Ok(Arc::new(config).into())
    }

    fn verifier(&self, algorithms: WebPkiSupportedAlgorithms) -> anyhow::Result<Verifier> {
        let check_name = self.mode() == SslMode::VerifyFull;
        let Some(file) = &self.root_file else {
            let roots = check_name.then(|| SYSTEM_ROOTS.clone());
            return Ok(Verifier { roots, pinned: Vec::new(), check_name, algorithms });
        };
        let (mut roots, pinned) = (RootCertStore::empty(), certificates(file)?);
        for root in &pinned {
            roots.add(root.clone()).with_context(|| format!("cannot use {}", file.display()))?;
        }
        Ok(Verifier { roots: Some(Arc::new(roots)), pinned, check_name, algorithms })
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    let context_message = || format!("cannot read {}", file.display());
    let bytes = std::fs::read(file).with_context(context_message)?;
    Ok(dq_api::text::decode(&bytes).with_context(context_message)?.into())
}

fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.with_context(|| format!("{} holds no PEM certificate", file.display()))
}

#[derive(Debug)]
struct Verifier {
    /// Without roots, the connection is encrypted but the server's identity is not checked.
    roots: Option<Arc<RootCertStore>>,
    /// A self-signed server names its own certificate as the root, and has no chain to check.
    pinned: Vec<CertificateDer<'static>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            if !self.pinned.contains(certificate) {
                let algorithms = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)?;
            }
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// Verifies with the bare public key. rustls cannot parse the version 1 certificates that older
    /// releases of `openssl x509 -req` make, and `sslmode=require` must work with those.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = match ParsedCertificate::try_from(certificate) {
            Ok(parsed) => parsed.subject_public_key_info(),
            Err(_) => {
                certificate::public_key(certificate).ok_or(CertificateError::BadEncoding)?.into()
            }
        };
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
