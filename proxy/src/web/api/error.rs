//! Turns an [`Error`] into a JSON response with the status and headers of its code.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use dq_api::error::ErrorBody;
use dq_api::{Error, ErrorCode};

pub struct ApiError(Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status =
            StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::BAD_REQUEST);
        let header = match error.code {
            ErrorCode::Unauthenticated => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            ErrorCode::Busy => Some((RETRY_AFTER, error.retry_after.unwrap_or(1).into())),
            _ => None,
        };
        let mut response = (status, Json(ErrorBody { error })).into_response();
        response.headers_mut().extend(header);
        response
    }
}
