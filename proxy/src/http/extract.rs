//! Reads the parts of a request. A handler gets a caller or a manager only by naming one as its
//! argument, so it cannot forget the check.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, MatchedPath, Query, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use dq_api::limits::MAX_REQUEST_BYTES;
use dq_api::query::QueryRequest;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::Failure;
use crate::auth::Caller;
use crate::config::Config;
use crate::policy::{Manager, Permission};
use crate::service::Service;

const LONGEST_COMPLAINT: usize = 400;

/// The other end of the connection, which the server notes on each request.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let config = service.config();
        Ok(service.authenticate(token(&parts.headers, config), client_ip(parts, config)).await?)
    }
}

impl<P: Permission> FromRequestParts<Arc<Service>> for Manager<P> {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let caller = Caller::from_request_parts(parts, service).await?;
        Ok(service.manager(&caller, &action(parts)).await?)
    }
}

/// A caller and their query. The body is read only once the token has passed.
pub struct Submitted(pub Caller, pub QueryRequest);

impl FromRequest<Arc<Service>> for Submitted {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, service).await?;
        match json_body(body, MAX_REQUEST_BYTES).await {
            Ok(query) => Ok(Self(caller, query)),
            Err(error) => Err(service.refused(&caller, &action(&parts), error).await.into()),
        }
    }
}

pub async fn read_body(body: Body, most_bytes: usize) -> Result<Bytes, Error> {
    match Limited::new(body, most_bytes).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(cause) if cause.is::<LengthLimitError>() => {
            Err(ErrorCode::TooLarge.because(format!("the request is over {most_bytes} bytes")))
        }
        _ => Err(ErrorCode::BadRequest.because("the request's body did not arrive whole")),
    }
}

pub async fn json_body<T: DeserializeOwned>(body: Body, most_bytes: usize) -> Result<T, Error> {
    let bytes = read_body(body, most_bytes).await?;
    let text = dq_api::text::decode(&bytes).map_err(|cause| malformed("body", &cause))?;
    serde_json::from_str(&text).map_err(|cause| malformed("body", &cause))
}

pub fn query_string<T: DeserializeOwned>(uri: &Uri) -> Result<T, Error> {
    Query::try_from_uri(uri).map(|Query(value)| value).map_err(|cause| {
        malformed("query string", std::error::Error::source(&cause).unwrap_or(&cause))
    })
}

/// The last part of the path, for a route that ends in a parameter.
pub fn last_segment<T: FromStr<Err: ToString>>(uri: &Uri) -> Result<T, Error> {
    let segment = uri.path().rsplit('/').next().unwrap_or_default();
    segment.parse().map_err(|cause| malformed("path", &cause))
}

/// The size of a page.
pub fn page_limit(limit: Option<usize>, default: usize, most: usize) -> Result<usize, Error> {
    Some(limit.unwrap_or(default))
        .filter(|limit| (1..=most).contains(limit))
        .ok_or_else(|| ErrorCode::BadRequest.because(format!("`limit` must be from 1 to {most}")))
}

pub fn malformed(part: &str, cause: &(impl ToString + ?Sized)) -> Error {
    let cause = cause.to_string();
    ErrorCode::BadRequest.because(format!(
        "the request's {part} is not valid: {}",
        shorten(&cause, LONGEST_COMPLAINT)
    ))
}

/// The route's pattern and not the path, which a caller could make long.
pub fn action(parts: &Parts) -> String {
    let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    format!("{} {route}", parts.method)
}

/// The name of the header in which a gateway has put a token, if one has.
pub fn gateway_header<'a>(headers: &HeaderMap, config: &'a Config) -> Option<&'a str> {
    let mut names = config.issuers.iter().filter_map(|issuer| issuer.token_header.as_deref());
    names.find(|name| headers.contains_key(*name))
}

pub fn token<'a>(headers: &'a HeaderMap, config: &Config) -> Result<&'a str, Error> {
    let refuse = |why: &str| ErrorCode::Unauthenticated.because(why);
    let name = gateway_header(headers, config).unwrap_or(AUTHORIZATION.as_str());
    let mut values = headers.get_all(name).iter();
    let value = match (values.next(), values.next()) {
        (Some(value), None) => value.to_str().map_err(|_| refuse("the token is not ASCII"))?,
        (Some(_), Some(_)) => return Err(refuse("the request holds two tokens")),
        (None, _) => {
            return Err(refuse("the request holds no token")
                .with_hint("a person must sign in, and give this program a token or a relay"));
        }
    };
    match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        None if name != AUTHORIZATION => Ok(value),
        _ => Err(refuse("the token must be sent as `Authorization: Bearer TOKEN`")),
    }
}

/// Walks `X-Forwarded-For` back for as long as a trusted proxy vouches for the next address.
pub fn client_ip(parts: &Parts, config: &Config) -> Option<IpAddr> {
    let mut address = parts.extensions.get::<Peer>()?.0.ip().to_canonical();
    let lines = parts.headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
    while config.trusted_proxies.iter().any(|network| network.contains(&address))
        && let Some(Ok(before)) = hops.next().map(|hop| hop.trim().parse::<IpAddr>())
    {
        address = before.to_canonical();
    }
    Some(address)
}
