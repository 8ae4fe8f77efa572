//! The caller's token. It is never parsed, because a sandbox may supply a placeholder and replace
//! it with the real token in outgoing requests.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use dq_api::limits::MAX_TOKEN_BYTES;
use dq_api::{Error, ErrorCode, text};
use reqwest::header::HeaderValue;

use super::env_var;

/// Enough for the longest token in UTF-16. The limit also stops the read of an endless file.
const MAX_FILE_BYTES: u64 = 4 * MAX_TOKEN_BYTES as u64;

/// A token. Its `Debug` output is `Token(Sensitive)`, which does not reveal it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token(HeaderValue);

impl Token {
    pub fn new(token: &str) -> Result<Self, Error> {
        let refuse = |why: &str| ErrorCode::Unauthenticated.because(format!("the token {why}"));
        let token = token.trim();
        let token = token.strip_prefix("Bearer ").unwrap_or(token);
        if token.is_empty() {
            return Err(refuse("is empty"));
        }
        if token.len() > MAX_TOKEN_BYTES {
            return Err(refuse(&format!("is longer than {MAX_TOKEN_BYTES} bytes")));
        }
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| refuse("holds a line break or a control character"))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub fn from_file(path: &Path) -> Result<Self, Error> {
        // The path is not shown: a token is easily put in its place by mistake.
        let unreadable = |why: String| {
            ErrorCode::Unauthenticated.because(format!("cannot read DQ_TOKEN_FILE: {why}"))
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .map_err(|error| unreadable(dq_common::root_cause(&error)))?;
        Self::new(&text::decode(&bytes).map_err(|error| unreadable(error.to_string()))?)
    }

    /// Reads the token from `DQ_TOKEN`, or else from `DQ_TOKEN_FILE`. A client of a relay has no
    /// token.
    pub fn from_env() -> Result<Option<Self>, Error> {
        let from_file = || env_var("DQ_TOKEN_FILE").map(|path| Self::from_file(path.as_ref()));
        env_var("DQ_TOKEN").map(|token| Self::new(&token)).or_else(from_file).transpose()
    }

    /// Whether `text` contains the token. A very short token never matches, since it could occur by
    /// chance.
    pub fn occurs_in(&self, text: &[u8]) -> bool {
        const MIN_SECRET_BYTES: usize = 12;
        let token = self.0.as_bytes().strip_prefix(b"Bearer ").unwrap_or_default();
        token.len() >= MIN_SECRET_BYTES && memchr::memmem::find(text, token).is_some()
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.0.clone()
    }
}
