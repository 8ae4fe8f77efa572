//! The web console: pages rendered on the server, with no script. It reaches data only through
//! the [`Service`], as the API does.
//!
//! Every page is directly under `/console/` and every link is relative, so any path prefix works.

mod assets;
mod cookies;
mod gate;
mod integrity;
mod mappings;
mod protection;
mod queries;
mod seal;
mod sign_in;
mod view;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use dq_api::ErrorCode;

use self::cookies::Jar;
use self::gate::Visit;
use self::seal::Seal;
pub use self::sign_in::Invitation;
use self::sign_in::Provider;
use self::view::{Problem, Section};
use crate::policy::{Auditor, Reader};
use crate::service::Service;

struct Console {
    service: Arc<Service>,
    seal: Seal,
    jar: Jar,
    providers: Vec<Provider>,
    invitation: Option<Invitation>,
}

type Shared = axum::extract::State<Arc<Console>>;

pub fn routes<S>(
    service: Arc<Service>,
    invitation: Option<Invitation>,
) -> anyhow::Result<Router<S>> {
    let config = service.config();
    let console = Arc::new(Console {
        seal: Seal::new(config.store.signing_key_file.clone()),
        jar: Jar::new(config),
        providers: Provider::all(config)?,
        invitation,
        service,
    });
    let signed_in = Router::new()
        .route("/console/", get(home))
        .route("/console/queries", get(queries::list))
        .route("/console/query", get(queries::one))
        .route("/console/export", get(queries::export))
        .route("/console/mappings", get(mappings::list))
        .route("/console/mapping", get(mappings::open).post(mappings::submit))
        .route("/console/history", get(mappings::history))
        .route("/console/check", get(mappings::check))
        .route("/console/integrity", get(integrity::show).post(integrity::verify))
        .route_layer(from_fn_with_state(Arc::clone(&console), gate::admit));
    let open = Router::new()
        .route("/console", get(async || Redirect::to("console/")))
        .route("/console/sign-in", get(sign_in::offer).post(sign_in::with_token))
        .route("/console/start", get(sign_in::start))
        .route("/console/callback", get(sign_in::callback))
        .route("/console/demo", get(sign_in::by_invitation))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/style.css", get(assets::style))
        .route("/console/icon.svg", get(assets::icon))
        .route("/console/{*other}", any(no_such_page));
    let routes = signed_in.merge(open);
    Ok(routes
        .route_layer(from_fn_with_state(Arc::clone(&console), protection::refuse_other_sites))
        .route_layer(from_fn(view::frame))
        .route_layer(from_fn(protection::add_headers))
        .with_state(console))
}

async fn home(reader: Visit<Reader>) -> Redirect {
    let first = if reader.is_also::<Auditor>() { Section::Queries } else { Section::Mappings };
    Redirect::to(first.link())
}

async fn no_such_page() -> Problem {
    ErrorCode::NotFound.because("the console has no such page").into()
}
