//! The routes that need no token.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use dq_api::ErrorCode;
use dq_api::login::LoginReply;

use super::{ApiError, ServiceState};
use crate::config::Config;

/// The replies that are built once for each configuration.
pub struct Documents {
    pub login: LoginReply,
    pub openapi: utoipa::openapi::OpenApi,
}

/// The process is alive.
#[utoipa::path(get, path = "/healthz", tag = "open", security(()),
    responses((status = 200, description = "Alive", body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// The mappings can be read and the log can be written.
#[utoipa::path(get, path = "/readyz", tag = "open", security(()),
    responses((status = 200, description = "Ready", body = String)))]
pub async fn readyz(State(service): ServiceState) -> Result<&'static str, ApiError> {
    if service.is_ready().await {
        Ok("ok\n")
    } else {
        Err(ErrorCode::Unavailable.because("dq cannot use its store").into())
    }
}

/// What a client needs to find the identity provider.
#[utoipa::path(get, path = "/v1/login", tag = "open", security(()),
    responses((status = 200, description = "The issuers that people can sign in at", body = LoginReply)))]
pub async fn login(Extension(documents): Extension<Arc<Documents>>) -> Response {
    Json(&documents.login).into_response()
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", tag = "open", security(()),
    responses((status = 200, description = "An OpenAPI document", body = Object)))]
pub async fn openapi(Extension(documents): Extension<Arc<Documents>>) -> Response {
    Json(&documents.openapi).into_response()
}

pub fn login_reply(config: &Config) -> anyhow::Result<LoginReply> {
    let with_login =
        config.issuers.iter().filter(|it| it.login.is_some() || it.manage_login.is_some());
    let issuers = with_login
        .map(|issuer| issuer.login_clients().with_context(|| format!("issuer `{}`", issuer.name)));
    Ok(LoginReply { issuers: issuers.collect::<anyhow::Result<_>>()? })
}
