//! The HTTP client for the proxy, or for a relay in front of it.

mod address;
mod data;
mod lines;
mod network;
mod reply;
mod token;

use std::time::Duration;

use bytes::Bytes;
use dq_api::{Error, ErrorCode};
pub use reqwest::Method;
use reqwest::header::AUTHORIZATION;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;

pub use self::address::Address;
pub use self::data::Export;
pub use self::lines::Lines;
use self::network::Network;
pub use self::token::Token;

/// How long a request may go without a response before the client probes the service, and how long
/// the probe may take. A query itself may take much longer.
const LIVENESS_TIMEOUT: Duration = Duration::from_secs(15);
/// Far larger than any real reply. It limits the memory that a server at a wrong address can make
/// the client use.
const MAX_BODY_BYTES: usize = 512 << 20;

/// A client is cheap to clone, and clones share their connections.
#[derive(Clone)]
pub struct Client {
    network: Network,
    token: Option<Token>,
}

impl Client {
    /// Creates a client without connecting. The environment names the HTTP proxy and the
    /// certificates to trust.
    pub fn new(address: Address) -> Result<Self, Error> {
        Ok(Self { network: Network::to(address)?, token: None })
    }

    #[must_use]
    pub fn with_token(&self, token: impl Into<Option<Token>>) -> Self {
        Self { network: self.network.clone(), token: token.into() }
    }

    pub fn address(&self) -> &Address {
        &self.network.address
    }

    /// A request for a route such as `/v1/mappings`, with the token if there is one.
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let request = self.network.request(method, route);
        match &self.token {
            Some(token) => request.header(AUTHORIZATION, token.header()),
            None => request,
        }
    }

    /// Sends the request and returns the response, whatever its status.
    pub async fn exchange(&self, request: RequestBuilder) -> Result<Response, Error> {
        self.while_alive(request.send()).await
    }

    /// Sends the request. A response that is not a success becomes the error that its body holds.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = self.exchange(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.body(response).await.unwrap_or_default();
        Err(reply::refusal(status, &body, &self.network))
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        self.decode(&self.body(self.send(request).await?).await?)
    }

    /// The lines of a streamed reply.
    pub async fn lines(&self, request: RequestBuilder) -> Result<Lines, Error> {
        Ok(Lines::new(self.clone(), self.send(request).await?))
    }

    /// Parses a body or a line that this client received.
    pub fn decode<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|_| reply::unreadable(&self.network))
    }

    /// The next piece of a response's body, or `None` at its end.
    pub async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Error> {
        self.while_alive(response.chunk()).await
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while self.read_more(&mut response, &mut body).await? {}
        Ok(body)
    }

    /// Appends the next chunk of the body to `buffer`. Returns false at the end of the body.
    async fn read_more(
        &self,
        response: &mut Response,
        buffer: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        let Some(chunk) = self.chunk(response).await? else {
            return Ok(false);
        };
        if buffer.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(ErrorCode::TooLarge.because("the reply is too large to hold"));
        }
        buffer.extend_from_slice(&chunk);
        Ok(true)
    }

    /// Waits for `work` for as long as the service answers probes, so that a slow query can finish
    /// but an unresponsive service fails.
    async fn while_alive<T>(
        &self,
        work: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => result.map_err(|error| self.network.request_error(error)),
            () = self.network.until_unresponsive(LIVENESS_TIMEOUT) => Err(self.network.timeout_error()),
        }
    }
}

/// Reads an environment variable. An empty one counts as not set.
pub fn env_var(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
