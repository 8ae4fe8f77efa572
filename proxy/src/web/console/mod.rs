//! The web console: pages rendered on the server, with no script. It reaches data only through
//! the [`Service`], as the API does.
//!
//! Every page is directly under `/console/` and every link is relative, so the console works under
//! any path prefix.

mod access;
mod assets;
mod cipher;
mod cookies;
mod integrity;
mod mappings;
mod protection;
mod queries;
mod record;
mod requests;
mod reveal;
mod review;
mod sign_in;
mod view;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use dq_api::ErrorCode;

use self::access::Authorized;
use self::cipher::Cipher;
use self::cookies::CookieSettings;
pub use self::sign_in::DemoLink;
use self::sign_in::Provider;
use self::view::{ErrorPage, Section};
use crate::policy::ConsoleUser;
use crate::service::Service;

struct Console {
    service: Arc<Service>,
    cipher: Cipher,
    cookies: CookieSettings,
    providers: Vec<Provider>,
    demo_link: Option<DemoLink>,
}

type ConsoleState = axum::extract::State<Arc<Console>>;

pub fn routes<S>(service: Arc<Service>, demo_link: Option<DemoLink>) -> anyhow::Result<Router<S>> {
    let config = service.config();
    let console = Arc::new(Console {
        cipher: Cipher::new(config.store.signing_key_file.clone()),
        cookies: CookieSettings::new(config),
        providers: Provider::all(config)?,
        demo_link,
        service,
    });
    let signed_in = Router::new()
        .route("/console/", get(home))
        .route("/console/queries", get(queries::list))
        .route("/console/query", get(queries::detail))
        .route("/console/export", get(queries::export))
        .route("/console/record", get(record::show))
        .route("/console/review", get(review::show))
        .route("/console/mappings", get(mappings::list))
        .route("/console/mapping", get(mappings::open).post(mappings::submit))
        .route("/console/history", get(mappings::history))
        .route("/console/check", get(mappings::check))
        .route("/console/requests", get(requests::list))
        .route("/console/request", get(requests::show).post(requests::decide))
        .route(reveal::PATH, get(reveal::show).post(reveal::submit))
        .route("/console/integrity", get(integrity::show).post(integrity::verify))
        .route_layer(from_fn_with_state(Arc::clone(&console), access::require_sign_in));
    let open = Router::new()
        .route("/console", get(async || Redirect::to("console/")))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/console/start", get(sign_in::start))
        .route("/console/callback", get(sign_in::callback))
        .route("/console/demo", get(sign_in::with_demo_link))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/style.css", get(assets::style))
        .route("/console/icon.svg", get(assets::icon))
        .route("/console/{*other}", any(no_such_page));
    let routes = signed_in.merge(open);
    Ok(routes
        .route_layer(from_fn_with_state(Arc::clone(&console), protection::refuse_other_sites))
        .route_layer(from_fn(view::add_layout))
        .route_layer(from_fn(protection::add_headers))
        .with_state(console))
}

async fn home(user: Authorized<ConsoleUser>) -> Redirect {
    Redirect::to(Section::visible_to(&user).first().map_or("sign-in", |first| first.link()))
}

async fn no_such_page() -> ErrorPage {
    ErrorCode::NotFound.because("the console has no such page").into()
}
