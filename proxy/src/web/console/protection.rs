//! Security headers and the cross-site check. They apply to every request of the console, whether
//! or not anyone is signed in.

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use dq_api::ErrorCode;
use url::Url;

use super::ConsoleState;
use super::view::ErrorPage;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, a browser would send the console's own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub async fn add_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// The first defence against forged forms, and the only one for signing in and out. The second is
/// the form token in `access`.
pub async fn refuse_other_sites(
    State(console): ConsoleState,
    request: Request,
    next: Next,
) -> Result<Response, ErrorPage> {
    let public_url = console.service.config().public_url.as_ref();
    if !request.method().is_safe() && is_cross_site(request.headers(), public_url) {
        let error = ErrorCode::Forbidden
            .because("this form was sent from another site, so nothing was changed");
        return Err(error.into());
    }
    Ok(next.run(request).await)
}

/// Browsers send `Sec-Fetch-Site` or `Origin` with every form, and no page can set either.
fn is_cross_site(headers: &HeaderMap, public_url: Option<&Url>) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = headers.get(ORIGIN) else { return false };
    let Some(origin) = origin.to_str().ok().and_then(|text| Url::parse(text).ok()) else {
        return true;
    };
    match public_url {
        Some(url) => url.origin() != origin.origin(),
        None => headers.get(HOST).is_none_or(|host| host != origin.authority()),
    }
}
