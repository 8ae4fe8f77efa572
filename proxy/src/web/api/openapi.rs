//! The parts of the OpenAPI document that belong to no single route.

use dq_api::audit::Step;
use dq_api::error::ErrorBody;
use dq_api::query::ExportEnd;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};

#[derive(OpenApi)]
#[openapi(
    info(title = "dq", description = "A read-only SQL proxy for AI agents"),
    components(schemas(ErrorBody, ExportEnd, Step)),
    security(("token" = [])),
)]
struct Api;

/// Adds the title, the security scheme and each route's error response to the routes' descriptions.
pub fn complete(routes: openapi::OpenApi) -> openapi::OpenApi {
    let mut api = Api::openapi().merge_from(routes);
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
    api
}
