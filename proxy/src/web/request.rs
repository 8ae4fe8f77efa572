//! Reads the parts of a request that both the API and the console need.

use std::net::{IpAddr, SocketAddr};

use axum::body::{Body, Bytes};
use axum::extract::{MatchedPath, Query};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::config::Config;
use crate::store::Cursor;

/// A parser's error can quote the request, so it is cut to this length.
const MAX_CAUSE_LENGTH: usize = 400;

/// The address of the connection's other end. The listener adds it to each request.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

pub async fn read_body(body: Body, max_bytes: usize) -> Result<Bytes, Error> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(cause) if cause.is::<LengthLimitError>() => {
            Err(ErrorCode::TooLarge.because(format!("the request is over {max_bytes} bytes")))
        }
        _ => Err(ErrorCode::BadRequest.because("the request's body did not arrive whole")),
    }
}

pub fn query_string<T: DeserializeOwned>(uri: &Uri) -> Result<T, Error> {
    Query::try_from_uri(uri).map(|Query(value)| value).map_err(|cause| {
        malformed("query string", std::error::Error::source(&cause).unwrap_or(&cause))
    })
}

/// The error for a `part` of the request that could not be parsed.
pub fn malformed(part: &str, cause: &(impl ToString + ?Sized)) -> Error {
    let cause = cause.to_string();
    ErrorCode::BadRequest.because(format!(
        "the request's {part} is not valid: {}",
        shorten(&cause, MAX_CAUSE_LENGTH)
    ))
}

/// Names the request for the audit log, by its method and its route's pattern. The path itself is
/// not used, because a caller could make it very long.
pub fn action(parts: &Parts) -> String {
    let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    format!("{} {route}", parts.method)
}

/// The name of the header in which a gateway has put a token, if the request has such a header.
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

/// The client's address. `X-Forwarded-For` is read from right to left, and an entry is believed only
/// if the address that added it is in `trusted_proxies`.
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

pub fn cursor(text: &str) -> Result<Cursor, Error> {
    text.parse().map_err(|_| {
        ErrorCode::BadRequest.because("`cursor` must be the `next` of an earlier page")
    })
}
