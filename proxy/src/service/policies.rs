//! Caches the mappings, and reads them again when their revision in the store has changed.

use std::sync::Arc;
use std::time::Instant;

use dq_api::Error;
use tokio::sync::{Mutex, watch};

use crate::config::Config;
use crate::policy::Policy;
use crate::store::{self, Store, StoreConnection};

pub struct Policies {
    store: Store,
    config: Arc<Config>,
    cached: watch::Sender<Arc<Policy>>,
    /// The connection for reading, and the time at which its last successful read began.
    connection: Mutex<Option<(StoreConnection, Instant)>>,
}

impl Policies {
    pub async fn load(store: Store, config: Arc<Config>) -> anyhow::Result<Self> {
        let mappings =
            store::with_timeout(async { store.connect().await?.mappings().await }).await?;
        let cached = watch::Sender::new(Arc::new(Policy::new(Arc::clone(&config), mappings)));
        Ok(Self { store, config, cached, connection: Mutex::default() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The policy as it was last read. It may be out of date, so use it only for a decision whose
    /// commit checks the revision.
    pub fn cached(&self) -> Arc<Policy> {
        Arc::clone(&self.cached.borrow())
    }

    /// The policy with the mappings that the store holds now. If the store cannot be read, the
    /// error is `unavailable`. Callers who wait for one read share the next, so a flood of them
    /// delays nobody by more than two reads.
    pub async fn current(&self) -> Result<Arc<Policy>, Error> {
        let called_at = Instant::now();
        let read = store::with_timeout(async {
            let mut kept = self.connection.lock().await;
            if kept.as_ref().is_some_and(|(_, read_at)| *read_at > called_at) {
                return Ok(self.cached());
            }
            let read_at = Instant::now();
            let refreshed = match kept.take() {
                Some((connection, _)) => {
                    store::try_existing_connection(self.refresh(connection)).await
                }
                None => None,
            };
            let connection = match refreshed {
                Some(connection) => connection,
                None => self.refresh(self.store.connect().await?).await?,
            };
            *kept = Some((connection, read_at));
            Ok(self.cached())
        });
        read.await.map_err(store::unavailable)
    }

    /// Closes the connection to a SQLite store. If the write-ahead log was deleted, only an open
    /// connection can still copy its records into the main file, and the process must wait for that.
    pub async fn close(&self) {
        if self.store.is_sqlite()
            && let Some((connection, _)) = self.connection.lock().await.take()
        {
            connection.close().await;
        }
    }

    async fn refresh(&self, mut connection: StoreConnection) -> anyhow::Result<StoreConnection> {
        if connection.tip().await?.revision != self.cached().revision() {
            let policy = Policy::new(Arc::clone(&self.config), connection.mappings().await?);
            self.cached.send_replace(Arc::new(policy));
        }
        Ok(connection)
    }
}
