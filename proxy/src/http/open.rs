//! The routes that need no token.

use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use dq_api::ErrorCode;
use dq_api::login::LoginReply;

use super::{Failure, Shared};
use crate::config::Config;

/// The process is alive.
#[utoipa::path(get, path = "/healthz", tag = "open", security(()),
    responses((status = 200, description = "Alive", body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// The mappings can be read and the log can be written.
#[utoipa::path(get, path = "/readyz", tag = "open", security(()),
    responses((status = 200, description = "Ready", body = String)))]
pub async fn readyz(State(service): Shared) -> Result<&'static str, Failure> {
    if service.is_ready().await {
        Ok("ok\n")
    } else {
        Err(ErrorCode::Unavailable.because("dq cannot use its store").into())
    }
}

/// What a client needs to find the identity provider.
#[utoipa::path(get, path = "/v1/login", tag = "open", security(()),
    responses((status = 200, description = "The issuers that people can sign in at", body = LoginReply)))]
pub async fn login(State(reply): State<Arc<LoginReply>>) -> Json<Arc<LoginReply>> {
    Json(reply)
}

pub fn login_reply(config: &Config) -> anyhow::Result<Arc<LoginReply>> {
    let offered =
        config.issuers.iter().filter(|it| it.login.is_some() || it.manage_login.is_some());
    let issuers =
        offered.map(|issuer| issuer.offer().with_context(|| format!("issuer `{}`", issuer.name)));
    Ok(Arc::new(LoginReply { issuers: issuers.collect::<anyhow::Result<_>>()? }))
}
