//! The facts that dq needs from a server's certificate and that rustls does not give.

use aws_lc_rs::digest::{self, SHA224, SHA256, SHA384, SHA512};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5912::*;
use x509_cert::der::{Decode, Encode};

/// The `Raw` profile also accepts certificates that break RFC 5280, as self-made ones often do.
type Certificate = CertificateInner<Raw>;

const ECDSA_WITH_SHA_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");

/// The value that SCRAM binds a login to (`tls-server-end-point`, RFC 5929). It is the certificate's
/// hash, by the hash function of its signature, or by SHA-256 if that function is weaker. `None` if
/// the signature algorithm names no hash function.
pub fn channel_binding(der: &[u8]) -> Option<Vec<u8>> {
    let hash = match Certificate::from_der(der).ok()?.signature_algorithm().oid {
        MD_5_WITH_RSA_ENCRYPTION | SHA_1_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_1 => &SHA256,
        SHA_224_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_224 => &SHA224,
        SHA_256_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_256 => &SHA256,
        SHA_384_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_384 => &SHA384,
        SHA_512_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_512 => &SHA512,
        _ => return None,
    };
    Some(digest::digest(hash, der).as_ref().to_vec())
}

/// The certificate's `SubjectPublicKeyInfo`, in DER.
pub fn public_key(der: &[u8]) -> Option<Vec<u8>> {
    Certificate::from_der(der).ok()?.tbs_certificate().subject_public_key_info().to_der().ok()
}

/// The cause and the remedy, if a connection failed because of a version 1 certificate.
pub fn version_remedy(cause: &anyhow::Error) -> Option<&'static str> {
    // rustls has no variant for this error, and only passes on the name that its verifier gives it.
    format!("{cause:#}").contains("UnsupportedCertVersion").then_some(
        "the server's certificate is X.509 version 1, which dq cannot verify. Issue it again as \
         version 3: give `openssl x509 -req` an `-extfile` with `subjectAltName=DNS:HOST`",
    )
}
