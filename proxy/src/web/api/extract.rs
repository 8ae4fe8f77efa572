//! The API's extractors. A handler gets a [`Caller`] or a [`Manager`] only by naming one as an
//! argument, so it cannot forget to check the token.

use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use dq_api::{Error, ErrorCode};
use serde::de::DeserializeOwned;
use tokio::task::block_in_place;

use super::ApiError;
use crate::auth::Caller;
use crate::policy::{Manager, Permission};
use crate::service::Service;
use crate::web::request::{action, client_ip, malformed, read_body, token};

/// A body of up to this size takes too little time and memory to hold up other callers.
pub const SMALL_BODY_BYTES: usize = 32 << 10;

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let config = service.config();
        Ok(service.authenticate(token(&parts.headers, config), client_ip(parts, config)).await?)
    }
}

impl<P: Permission> FromRequestParts<Arc<Service>> for Manager<P> {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let caller = Caller::from_request_parts(parts, service).await?;
        Ok(service.manager(&caller, &action(parts)).await?)
    }
}

pub async fn json_body<T: DeserializeOwned>(body: Body, max_bytes: usize) -> Result<T, Error> {
    let bytes = read_body(body, max_bytes).await?;
    let parse = || {
        let text = dq_api::text::decode(&bytes).map_err(|cause| malformed("body", &cause))?;
        serde_json::from_str(&text).map_err(|cause| malformed("body", &cause))
    };
    if bytes.len() <= SMALL_BODY_BYTES { parse() } else { block_in_place(parse) }
}

/// Parses the last segment of the path, for a route that ends in a parameter.
pub fn last_segment<T: FromStr<Err: ToString>>(uri: &Uri) -> Result<T, Error> {
    let segment = uri.path().rsplit('/').next().unwrap_or_default();
    segment.parse().map_err(|cause| malformed("path", &cause))
}

/// Checks the page size that the request asked for, or gives the default.
pub fn page_limit(limit: Option<usize>, default: usize, max: usize) -> Result<usize, Error> {
    Some(limit.unwrap_or(default))
        .filter(|limit| (1..=max).contains(limit))
        .ok_or_else(|| ErrorCode::BadRequest.because(format!("`limit` must be from 1 to {max}")))
}
