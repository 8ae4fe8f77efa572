//! The memory that all large replies share. A piece counts until it has been sent.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dq_api::{Error, ErrorCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const BUDGET_BYTES: usize = 72 << 20;
/// Half-built replies can wait for each other for ever. After this, one gives up what it holds.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Budget(Arc<Semaphore>);

pub type Share = OwnedSemaphorePermit;

struct Held {
    bytes: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES)))
    }

    /// `reserved` is a share that was taken for `bytes` before they were written.
    pub async fn hold(&self, mut bytes: Vec<u8>, reserved: Option<Share>) -> Result<Bytes, Error> {
        bytes.shrink_to_fit();
        let _share = match reserved {
            Some(share) => share,
            None => self.reserve(bytes.len()).await?,
        };
        Ok(Bytes::from_owner(Held { bytes, _share }))
    }

    pub async fn reserve(&self, size: usize) -> Result<Share, Error> {
        let size = u32::try_from(size).unwrap_or(u32::MAX);
        match tokio::time::timeout(PATIENCE, Arc::clone(&self.0).acquire_many_owned(size)).await {
            Ok(Ok(share)) => Ok(share),
            _ => Err(ErrorCode::Busy
                .because("dq is sending too many large replies at once")
                .with_hint("try again, or ask for fewer rows")),
        }
    }
}
