//! Wraps each [`Page`] and [`ErrorPage`] that a handler returns in the HTML document, with its
//! header and menu.

use axum::Extension;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use dq_api::audit::Actor;
use maud::{DOCTYPE, Markup, html};

use super::{ErrorPage, Section, plain};
use crate::auth::Caller;
use crate::policy::{Admin, Approver, Auditor, ConsoleUser, Manager, Revealer};
use crate::web::console::assets::STYLE_LINK;

#[derive(Clone)]
pub struct Page {
    section: Option<Section>,
    title: String,
    body: Markup,
}

/// The signed-in person. This decides only which links are shown, and never what is allowed.
#[derive(Clone)]
pub struct Viewer {
    actor: Actor,
    sections: Vec<Section>,
    /// What they are, such as `admin`.
    titles: Vec<&'static str>,
    can_sign_out: bool,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self { section: Some(section), title: title.into(), body }
    }

    /// A page that belongs to no section of the menu.
    pub fn without_section(title: &str, body: Markup) -> Self {
        Self { section: None, title: title.into(), body }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub async fn add_layout(request: Request, next: Next) -> Response {
    // `root` leads back to `/console/`. Only the page for an unknown URL can lie deeper than that.
    let root = "../".repeat(request.uri().path().matches('/').count().saturating_sub(2));
    let mut response = next.run(request).await;
    let extensions = response.extensions_mut();
    let error_page = extensions.remove::<ErrorPage>().map(|error| error.page(&root));
    let Some(page) = error_page.or_else(|| extensions.remove()) else { return response };
    let document = document(&page, extensions.get(), &root);
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(axum::http::header::CONTENT_LENGTH);
    (parts, Html(document.into_string())).into_response()
}

fn document(page: &Page, viewer: Option<&Viewer>, root: &str) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (page.title) " · dq" }
                link rel="icon" href={ (root) "icon.svg" };
                link rel="stylesheet" href={ (root) (*STYLE_LINK) };
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    a.brand href={ "./" (root) } {
                        img src={ (root) "icon.svg" } alt="dq" width="28" height="28";
                        "Console"
                    }
                    @if let Some(viewer) = viewer { (viewer.menu(page.section)) }
                }
                main #main tabindex="-1" { (page.body) }
            }
        }
    }
}

impl Viewer {
    /// A viewer whose menu is empty.
    pub fn new(caller: &Caller, can_sign_out: bool) -> Self {
        Self {
            actor: caller.actor().clone(),
            sections: Vec::new(),
            titles: Vec::new(),
            can_sign_out,
        }
    }

    pub fn show_pages_of(&mut self, user: &Manager<ConsoleUser>) {
        let titles = [
            user.is_also::<Admin>().then_some("admin"),
            user.is_also::<Auditor>().then_some("auditor"),
            user.is_also::<Approver>().then_some("approver"),
            user.is_also::<Revealer>().then_some("revealer"),
        ];
        self.titles = titles.into_iter().flatten().collect();
        self.sections = Section::visible_to(user);
    }

    fn menu(&self, current: Option<Section>) -> Markup {
        html! {
            nav aria-label="Sections" {
                @for section in &self.sections {
                    a href=(section.link()) aria-current=[(current == Some(*section)).then_some("page")] {
                        (section.name())
                    }
                }
            }
            .account {
                span.who { (plain(self.actor.name())) small { (self.titles.join(", ")) } }
                @if self.can_sign_out {
                    form method="post" action="sign-out" { button.quiet { "Sign out" } }
                }
            }
        }
    }
}
