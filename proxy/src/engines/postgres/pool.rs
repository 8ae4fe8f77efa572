//! A role's connections.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::connector::Connector;
use super::failure::Failure;
use super::request::Request;
use crate::engines::net::silent;
use crate::engines::pool::{self, FIRST_ANSWER};

pub type Pool = pool::Pool<Connector>;
pub type Lease = pool::Lease<Connector>;

impl Pool {
    /// A connection on which the server has taken up `request`. If the first one proves dead, one
    /// more is tried: a read that runs twice does no harm.
    pub async fn send(
        self: &Arc<Self>,
        request: Request<'_>,
        give_up: Instant,
    ) -> Result<Lease, Failure> {
        let mut outcome = Err(silent().into());
        for patience in [FIRST_ANSWER, self.connector.address.connect_timeout] {
            let mut lease = self.lease(give_up).await?;
            match timeout_at(give_up.min(Instant::now() + patience), lease.send(request)).await {
                Ok(Ok(())) => return Ok(lease),
                Ok(Err(failure)) => outcome = Err(failure),
                Err(_) => tracing::warn!("a connection to a source has gone silent"),
            }
            self.forget_idle();
            if Instant::now() >= give_up {
                break;
            }
        }
        outcome
    }
}
