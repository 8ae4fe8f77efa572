//! The style sheet and the icon, which are compiled into the binary.

use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use dq_api::audit::Hash;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/controls.css"),
    include_str!("assets/data.css")
);
const ICON: &str = include_str!("assets/icon.svg");
const CACHE_FOR_AN_HOUR: &str = "public, max-age=3600";

/// The style sheet's URL holds a hash of its contents, so that no browser shows new pages with a
/// cached older style.
pub static STYLE_LINK: LazyLock<String> =
    LazyLock::new(|| format!("style.css?{}", hex::encode(&Hash::of(&[STYLE.as_bytes()]).0[..4])));

pub async fn style() -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, CACHE_FOR_AN_HOUR)], STYLE)
}

pub async fn icon() -> impl IntoResponse {
    ([(CONTENT_TYPE, "image/svg+xml"), (CACHE_CONTROL, CACHE_FOR_AN_HOUR)], ICON)
}
