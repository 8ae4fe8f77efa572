//! The OpenAPI document, made from the handlers and the wire types.

use axum::Json;
use dq_api::audit::Step;
use dq_api::error::ErrorBody;
use dq_api::query::ExportEnd;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};

use super::{audit, data, feeds, mappings, open};

#[derive(OpenApi)]
#[openapi(
    info(title = "dq", description = "A read-only SQL proxy for AI agents"),
    paths(
        data::query, data::export, data::explain, data::schema, data::whoami,
        mappings::read, mappings::replace, mappings::status, mappings::history, mappings::revision,
        mappings::review, mappings::test,
        audit::queries, audit::query, audit::summary, audit::timeline, audit::head, audit::verify,
        feeds::events, feeds::export, feeds::follow,
        open::login, open::healthz, open::readyz, document,
    ),
    components(schemas(ErrorBody, ExportEnd, Step)),
    security(("token" = [])),
)]
struct Api;

/// This document.
#[utoipa::path(get, path = "/openapi.json", tag = "open", operation_id = "openapi", security(()),
    responses((status = 200, description = "An OpenAPI document", body = Object)))]
pub async fn document() -> Json<openapi::OpenApi> {
    let mut api = Api::openapi();
    api.info.license = None;
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(bearer));
    let failure = ResponseBuilder::new()
        .description("A failure")
        .content("application/json", Content::new(Some(Ref::from_schema_name(ErrorBody::name()))))
        .build();
    for path in api.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.put].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    Json(api)
}
