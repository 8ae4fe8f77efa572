//! A client's request, parsed. The request to the proxy is built from this alone, so none of the
//! client's headers, paths or encodings reach the proxy.

use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use dq_api::limits::MAX_REQUEST_BYTES;
use dq_api::query::QueryRequest;
use dq_api::schema::SchemaRequest;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::RequestBuilder;

use super::Scope;
use crate::client::{Client, Method};

/// How long a client may take to send the head of a request, and again to send its body.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_EXPLANATION_BYTES: usize = 300;

pub enum Call {
    Query(QueryRequest),
    Export(QueryRequest),
    Explain(QueryRequest),
    Values(QueryRequest),
    Schema(SchemaRequest),
    Whoami,
}

impl Call {
    /// Parses a request. `route` is matched exactly as it was sent, without decoding or normalizing
    /// it.
    pub async fn read(head: &Parts, route: &str, body: Body) -> Result<Self, Error> {
        let query = head.uri.query().unwrap_or_default();
        let call = match (head.method.as_str(), route) {
            ("POST", "/v1/query") => Self::Query(read_json(body).await?),
            ("POST", "/v1/export") => Self::Export(read_json(body).await?),
            ("POST", "/v1/explain") => Self::Explain(read_json(body).await?),
            ("POST", "/v1/values") => Self::Values(read_json(body).await?),
            ("GET", "/v1/whoami") => Self::Whoami,
            ("GET", "/v1/schema") => {
                let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
                return SchemaRequest::from_pairs(pairs).map(Self::Schema).map_err(malformed);
            }
            _ => {
                return Err(ErrorCode::Forbidden.because("a relay does not forward this").with_hint(
                    "it takes POST /v1/query, /v1/export, /v1/explain and /v1/values, and GET /v1/schema and /v1/whoami",
                ));
            }
        };
        if query.is_empty() { Ok(call) } else { Err(malformed("this route takes no query string")) }
    }

    /// Restricts the call to `scope`, and sets its session to `session` unless it has one.
    pub fn restrict(&mut self, scope: &Scope, session: Option<&str>) -> Result<(), Error> {
        if let Self::Export(_) = self {
            scope.allow_export()?;
        }
        let (source, role, label) = match self {
            Self::Query(it) | Self::Export(it) | Self::Explain(it) | Self::Values(it) => {
                (&mut it.source, &mut it.role, &mut it.session)
            }
            Self::Schema(it) => (&mut it.source, &mut it.role, &mut it.session),
            Self::Whoami => return Ok(()),
        };
        *label = label.take().or_else(|| session.map(str::to_owned));
        scope.enforce(source, role)
    }

    pub fn to_request(&self, proxy: &Client) -> RequestBuilder {
        match self {
            Self::Query(it) => proxy.request(Method::POST, "/v1/query").json(it),
            Self::Export(it) => proxy.request(Method::POST, "/v1/export").json(it),
            Self::Explain(it) => proxy.request(Method::POST, "/v1/explain").json(it),
            Self::Values(it) => proxy.request(Method::POST, "/v1/values").json(it),
            Self::Schema(it) => proxy.request(Method::GET, "/v1/schema").query(&it.to_pairs()),
            Self::Whoami => proxy.request(Method::GET, "/v1/whoami"),
        }
    }
}

async fn read_json(body: Body) -> Result<QueryRequest, Error> {
    let body =
        tokio::time::timeout(REQUEST_TIMEOUT, Limited::new(body, MAX_REQUEST_BYTES).collect());
    let body = body.await.map_err(|_| {
        malformed(format!("its body did not arrive within {} seconds", REQUEST_TIMEOUT.as_secs()))
    })?;
    let body = body.map_err(|error| {
        if error.is::<LengthLimitError>() {
            let message = format!("the request is longer than {MAX_REQUEST_BYTES} bytes");
            ErrorCode::TooLarge.because(message)
        } else {
            malformed("its body stops before its end")
        }
    })?;
    serde_json::from_slice(&body.to_bytes()).map_err(malformed)
}

fn malformed(why: impl ToString) -> Error {
    let why = why.to_string();
    let why = shorten(&why, MAX_EXPLANATION_BYTES);
    ErrorCode::BadRequest.because(format!("the request is not valid: {why}"))
}
