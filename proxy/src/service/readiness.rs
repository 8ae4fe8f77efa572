//! Answers `/readyz`. The route needs no token, and each check takes the lock that queries wait for.
//! So probes that arrive together share one check, and checks are spaced out.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Service;

const MIN_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Readiness(Mutex<Option<Check>>);

#[derive(Clone, Copy)]
struct Check {
    began: Instant,
    /// `None` if the probe that ran the check disconnected before it ended.
    is_ready: Option<bool>,
}

impl Service {
    /// Whether the store can be used. Sources and issuers are not checked, because while one is down
    /// the others are still served.
    pub async fn is_ready(&self) -> bool {
        let asked_at = Instant::now();
        let mut last = self.readiness.0.lock().await;
        match *last {
            Some(Check { began, is_ready: Some(is_ready) }) if began > asked_at => return is_ready,
            Some(Check { began, .. }) => sleep_until(began + MIN_INTERVAL).await,
            None => {}
        }
        let check = last.insert(Check { began: Instant::now(), is_ready: None });
        let is_ready = self.audit.is_writable().await && self.policies.current().await.is_ok();
        *check.is_ready.insert(is_ready)
    }
}
