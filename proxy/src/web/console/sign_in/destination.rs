//! The page that a person is sent to after signing in.

use std::borrow::Cow;

use axum::http::Uri;
use axum::response::Redirect;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

/// A page of the console with its query string, as a relative link. Any other input becomes the
/// console's first page, so that a sign-in cannot redirect to another site.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Destination(String);

impl Default for Destination {
    fn default() -> Self {
        Self("./".into())
    }
}

impl From<String> for Destination {
    fn from(link: String) -> Self {
        let (page, query) = link.split_once('?').unwrap_or((&link, ""));
        let is_page = !page.is_empty() && page.bytes().all(|byte| byte.is_ascii_lowercase());
        if is_page && query.bytes().all(|byte| byte.is_ascii_graphic()) {
            Self(link)
        } else {
            Self::default()
        }
    }
}

impl Destination {
    pub fn of_page(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default();
        Self::of_form(uri, form_urlencoded::parse(query.as_bytes()))
    }

    /// The link to a form with `fields` filled in. Every page that accepts a form also reads those
    /// fields from its URL.
    pub fn of_form<'a>(
        uri: &Uri,
        fields: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>,
    ) -> Self {
        let page = uri.path().rsplit('/').next().unwrap_or_default();
        crate::web::console::view::link(page, fields).into()
    }

    pub fn has_fields(&self) -> bool {
        self.0.contains('?')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn redirect(&self) -> Redirect {
        Redirect::to(&self.0)
    }
}
