//! The mappings as this process last read them.

use std::sync::Arc;

use dq_api::Error;
use tokio::sync::{Mutex, watch};

use crate::config::Config;
use crate::policy::Policy;
use crate::store::{self, Store, StoreConnection};

pub struct Policies {
    store: Store,
    config: Arc<Config>,
    cached: watch::Sender<Arc<Policy>>,
    link: Mutex<Option<StoreConnection>>,
}

impl Policies {
    pub async fn load(store: Store, config: Arc<Config>) -> anyhow::Result<Self> {
        let mappings =
            store::with_timeout(async { store.connect().await?.mappings().await }).await?;
        let cached = watch::Sender::new(Arc::new(Policy::new(Arc::clone(&config), mappings)));
        Ok(Self { store, config, cached, link: Mutex::default() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// May be out of date: only for a decision whose commit checks the revision.
    pub fn cached(&self) -> Arc<Policy> {
        Arc::clone(&self.cached.borrow())
    }

    /// As the store has it now. If that cannot be read, the answer is `unavailable`.
    pub async fn current(&self) -> Result<Arc<Policy>, Error> {
        let read = store::with_timeout(async {
            let mut kept = self.link.lock().await;
            let refreshed = match kept.take() {
                Some(link) => store::try_existing_connection(self.refresh(link)).await,
                None => None,
            };
            *kept = Some(match refreshed {
                Some(link) => link,
                None => self.refresh(self.store.connect().await?).await?,
            });
            Ok(self.cached())
        });
        read.await.map_err(store::unavailable)
    }

    async fn refresh(&self, mut link: StoreConnection) -> anyhow::Result<StoreConnection> {
        if link.tip().await?.revision != self.cached().revision() {
            let policy = Policy::new(Arc::clone(&self.config), link.mappings().await?);
            self.cached.send_replace(Arc::new(policy));
        }
        Ok(link)
    }
}
