//! Reads a request's body within the caller's share of memory. Without a share, one token could fill
//! the proxy's memory by sending many large requests at once.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_LENGTH;
use dq_api::Error;
use dq_api::limits::MAX_REQUEST_BYTES;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;

use super::ApiError;
use super::extract::{SMALL_BODY_BYTES, json_body};
use crate::auth::Caller;
use crate::query::Reservation;
use crate::service::Service;
use crate::web::request::action;

/// A caller and the JSON that they sent. The body is read only after the token has been accepted.
pub struct CallerBody<T> {
    pub caller: Caller,
    pub request: T,
    /// A handler that takes this struct as an argument holds the memory until it returns.
    _memory: Option<Reservation>,
}

impl<T: DeserializeOwned + Send> FromRequest<Arc<Service>> for CallerBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, ApiError> {
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, service).await?;
        let read = async {
            let (body, bytes) = measure(&parts.headers, body).await;
            let memory = match bytes {
                ..=SMALL_BODY_BYTES => None,
                _ => Some(service.reserve_request(&caller, bytes).await?),
            };
            Ok::<_, Error>((json_body(body, bytes).await?, memory))
        };
        match read.await {
            Ok((request, _memory)) => Ok(Self { caller, request, _memory }),
            Err(error) => Err(service.log_refusal(&caller, &action(&parts), error).await.into()),
        }
    }
}

/// Returns the body, and the most bytes that may be read of it. If the request does not give its
/// length, enough is read ahead to tell whether it is small.
async fn measure(headers: &HeaderMap, body: Body) -> (Body, usize) {
    let declared = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    if let Some(bytes) = declared {
        return (body, MAX_REQUEST_BYTES.min(bytes));
    }
    let (mut rest, mut start) = (body.into_data_stream(), Vec::new());
    let mut error = None;
    while start.len() <= SMALL_BODY_BYTES && error.is_none() {
        match rest.next().await {
            Some(Ok(piece)) => start.extend_from_slice(&piece),
            Some(Err(cause)) => error = Some(Err(cause)),
            None => return (start.into(), SMALL_BODY_BYTES),
        }
    }
    let read_ahead = stream::iter([Ok(start.into())].into_iter().chain(error));
    (Body::from_stream(read_ahead.chain(rest)), MAX_REQUEST_BYTES)
}
