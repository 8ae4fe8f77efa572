//! The files that are built into the binary.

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
const KEEP: &str = "public, max-age=3600";

/// It changes with the style sheet, so that no browser shows new pages in an old style.
pub static STYLE_LINK: LazyLock<String> =
    LazyLock::new(|| format!("style.css?{}", hex::encode(&Hash::of(&[STYLE.as_bytes()]).0[..4])));

pub async fn style() -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, KEEP)], STYLE)
}

pub async fn icon() -> impl IntoResponse {
    ([(CONTENT_TYPE, "image/svg+xml"), (CACHE_CONTROL, KEEP)], ICON)
}
