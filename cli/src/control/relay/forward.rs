//! Forwards one request from a relay's client to the proxy.

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use dq_api::error::ErrorBody;
use dq_api::whoami::Whoami;
use dq_api::{Error, ErrorCode};
use futures_util::stream::try_unfold;

use super::Scope;
use super::access::AccessGuard;
use super::call::Call;
use super::tokens::TokenSource;
use crate::client::{Client, Token};

/// The only response headers that are passed to the client. Others may hold credentials, as a
/// gateway's `Set-Cookie` does.
const PASSED_HEADERS: [HeaderName; 2] = [CONTENT_TYPE, CACHE_CONTROL];

pub struct Forwarder {
    pub proxy: Client,
    pub tokens: TokenSource,
    pub guard: AccessGuard,
    pub scope: Scope,
    pub session: Option<String>,
}

impl Forwarder {
    /// Answers one request. Dropping the future or the response closes the connection to the proxy,
    /// which cancels the query.
    pub async fn answer(&self, request: Request) -> Response {
        self.forward(request).await.unwrap_or_else(refusal)
    }

    async fn forward(&self, request: Request) -> Result<Response, Error> {
        let (head, body) = request.into_parts();
        let route = self.guard.admit(&head)?;
        let mut call = Call::read(&head, route, body).await?;
        call.restrict(&self.scope, self.session.as_deref())?;
        if let Call::Whoami = call {
            return Ok(Json(self.whoami().await?).into_response());
        }
        let reply = self.with_token_retry(|proxy| {
            let request = call.to_request(&proxy);
            async move { proxy.send(request).await }
        });
        Ok(self.stream(reply.await?))
    }

    pub async fn whoami(&self) -> Result<Whoami, Error> {
        let caller = self.with_token_retry(|proxy| async move {
            proxy.json(Call::Whoami.to_request(&proxy)).await
        });
        self.scope.narrow(caller.await?)
    }

    /// Makes the call with the token. If the token is refused and a newer one is available, it
    /// makes the call once more. That is safe, because nothing runs for a refused token.
    async fn with_token_retry<T, Reply>(&self, call: impl Fn(Client) -> Reply) -> Result<T, Error>
    where
        Reply: Future<Output = Result<T, Error>>,
    {
        let send = |token: Token| call(self.proxy.with_token(token));
        let is_refused = |reply: &Result<T, Error>| {
            reply.as_ref().is_err_and(|error| error.code == ErrorCode::Unauthenticated)
        };
        let token = self.tokens.get(None).await?;
        let mut reply = send(token.clone()).await;
        if is_refused(&reply) {
            let newer = self.tokens.get(Some(token.clone())).await?;
            if newer != token {
                reply = send(newer).await;
            }
        }
        reply.map_err(|error| match error.code {
            ErrorCode::Unauthenticated => {
                let advice = error.hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
                let message = format!("dq refuses the relay's token: {}{advice}", error.message);
                ErrorCode::Unauthenticated.because(message).with_hint(self.tokens.hint)
            }
            _ => error,
        })
    }

    fn stream(&self, reply: reqwest::Response) -> Response {
        let mut response = reply.status().into_response();
        for name in PASSED_HEADERS {
            if let Some(value) = reply.headers().get(&name) {
                response.headers_mut().insert(name, value.clone());
            }
        }
        let chunks = try_unfold((self.proxy.clone(), reply), |(proxy, mut reply)| async move {
            let chunk = proxy.chunk(&mut reply).await?;
            Ok::<_, Error>(chunk.map(|chunk| (chunk, (proxy, reply))))
        });
        response.map(|_| Body::from_stream(chunks))
    }
}

fn refusal(error: Error) -> Response {
    let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::BAD_GATEWAY);
    let wait = error.retry_after.map(|seconds| [(RETRY_AFTER, seconds.to_string())]);
    (status, wait, Json(ErrorBody { error })).into_response()
}
