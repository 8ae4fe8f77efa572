//! The JSON API. A handler's `#[utoipa::path]` declares both its route and its OpenAPI description.

mod audit;
mod caller_body;
mod data;
mod error;
mod extract;
mod feeds;
mod mappings;
mod openapi;
mod public;
mod requests;
mod reveal;
mod review;

use std::sync::Arc;

use axum::http::{Method, Uri};
use axum::{Extension, Router};
use dq_api::ErrorCode;
use dq_api::text::shorten;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::error::ApiError;
use crate::config::Config;
use crate::service::Service;

type ServiceState = axum::extract::State<Arc<Service>>;

const NDJSON: &str = "application/x-ndjson";

pub struct Routes {
    pub api: Router<Arc<Service>>,
    /// `/healthz` and `/readyz`. They are kept apart so that they can be left out of traces.
    pub probes: Router<Arc<Service>>,
}

pub fn routes(config: &Config) -> anyhow::Result<Routes> {
    let (api, api_paths) = OpenApiRouter::new()
        .routes(routes!(data::query))
        .routes(routes!(data::export))
        .routes(routes!(data::explain))
        .routes(routes!(data::schema))
        .routes(routes!(data::values))
        .routes(routes!(data::whoami))
        .routes(routes!(mappings::read, mappings::replace))
        .routes(routes!(mappings::status))
        .routes(routes!(mappings::history))
        .routes(routes!(mappings::revision))
        .routes(routes!(mappings::review))
        .routes(routes!(mappings::edit))
        .routes(routes!(mappings::review_edit))
        .routes(routes!(mappings::test))
        .routes(routes!(requests::list, requests::open))
        .routes(routes!(requests::mine))
        .routes(routes!(requests::read))
        .routes(routes!(requests::approve))
        .routes(routes!(requests::deny))
        .routes(routes!(requests::withdraw))
        .routes(routes!(reveal::values))
        .routes(routes!(reveal::pseudonym))
        .routes(routes!(audit::queries))
        .routes(routes!(audit::query))
        .routes(routes!(audit::summary))
        .routes(routes!(audit::timeline))
        .routes(routes!(audit::head))
        .routes(routes!(audit::verify))
        .routes(routes!(review::callers))
        .routes(routes!(review::unused_mappings))
        .routes(routes!(review::who_can))
        .routes(routes!(feeds::events))
        .routes(routes!(feeds::export))
        .routes(routes!(feeds::follow))
        .split_for_parts();
    let (public, public_paths) = OpenApiRouter::new()
        .routes(routes!(public::login))
        .routes(routes!(public::openapi))
        .split_for_parts();
    let (probes, probe_paths) = OpenApiRouter::new()
        .routes(routes!(public::healthz))
        .routes(routes!(public::readyz))
        .split_for_parts();
    let documents = public::Documents {
        login: public::login_reply(config)?,
        openapi: openapi::complete(api_paths.merge_from(public_paths).merge_from(probe_paths)),
    };
    Ok(Routes { api: api.merge(public.route_layer(Extension(Arc::new(documents)))), probes })
}

pub async fn no_such_route(uri: Uri) -> ApiError {
    let error =
        ErrorCode::NotFound.because(format!("there is no route {}", shorten(uri.path(), 200)));
    error.with_hint("/openapi.json lists the routes").into()
}

pub async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let error = ErrorCode::BadRequest.because(format!("{} does not take {method}", uri.path()));
    error.with_hint("/openapi.json lists the routes").into()
}
