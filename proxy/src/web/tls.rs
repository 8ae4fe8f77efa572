//! TLS for the listener. A renewed certificate is picked up without a restart.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::config::{self, Tls};

const REREAD_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct Certificate {
    files: Tls,
    last_read: Mutex<(Instant, Arc<CertifiedKey>)>,
}

pub fn acceptor(files: &Tls) -> anyhow::Result<TlsAcceptor> {
    let last_read = Mutex::new((Instant::now(), read(files)?));
    let certificate = Arc::new(Certificate { files: files.clone(), last_read });
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn read(Tls { cert_file, key_file }: &Tls) -> anyhow::Result<Arc<CertifiedKey>> {
    let pem = config::read_text(cert_file).context("tls.cert_file")?;
    let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let chain = chain.unwrap_or_default();
    ensure!(
        !chain.is_empty(),
        "tls.cert_file: {} holds no certificate in PEM",
        cert_file.display()
    );
    let pem = config::read_text(key_file).context("tls.key_file")?;
    // The parser's error is dropped, because it can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| {
        anyhow!("tls.key_file: {} holds no unencrypted PEM key", key_file.display())
    })?;
    let certified = CertifiedKey::from_der(chain, key, &default_provider());
    Ok(certified
        .context("tls.key_file does not go with the first certificate of tls.cert_file")?
        .into())
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (time, key) = &mut *self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        if time.elapsed() > REREAD_INTERVAL {
            *time = Instant::now();
            // During a renewal the two files may not match yet, so a failed read keeps the old
            // pair.
            match read(&self.files) {
                Ok(renewed) => *key = renewed,
                Err(cause) => {
                    tracing::warn!(cause = format!("{cause:#}"), "keeping the last certificate");
                }
            }
        }
        Some(Arc::clone(key))
    }
}
