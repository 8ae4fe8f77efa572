//! The two things that dq needs from a server's certificate and rustls does not give.

use aws_lc_rs::digest::{self, SHA224, SHA256, SHA384, SHA512};

/// What SCRAM binds a login to (`tls-server-end-point`, RFC 5929): the certificate's hash, by the
/// hash of its own signature, or SHA-256 if that is weaker. Some signatures name no hash.
pub fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let signature_algorithm = children(certificate).nth(1)?;
    let (identifier, _) = split(children(signature_algorithm).next()?)?;
    let hash = match identifier {
        // RSA, 1.2.840.113549.1.1
        [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, last] => match last {
            4 | 5 | 11 => &SHA256,
            12 => &SHA384,
            13 => &SHA512,
            14 => &SHA224,
            _ => return None,
        },
        // ECDSA, 1.2.840.10045.4
        [0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, last @ ..] => match last {
            [1] | [3, 2] => &SHA256,
            [3, 3] => &SHA384,
            [3, 4] => &SHA512,
            _ => return None,
        },
        _ => return None,
    };
    Some(digest::digest(hash, certificate).as_ref().to_vec())
}

/// The public key follows the serial number, algorithm, issuer, validity and subject.
pub fn version_1_key(certificate: &[u8]) -> Option<&[u8]> {
    children(children(certificate).next()?).nth(5)
}

/// The elements inside a DER sequence, each with its header.
fn children(sequence: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = split(sequence).map_or(&[][..], |(content, _)| content);
    std::iter::from_fn(move || {
        let (_, after) = split(rest)?;
        let element = rest.get(..rest.len() - after.len())?;
        rest = after;
        Some(element)
    })
}

/// The content of the first DER element, and what follows it.
fn split(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match der {
        [_, length @ ..=0x7F, rest @ ..] | [_, 0x81, length, rest @ ..] => {
            rest.split_at_checked(usize::from(*length))
        }
        [_, 0x82, high, low, rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
        }
        _ => None,
    }
}
