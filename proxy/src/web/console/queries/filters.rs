//! The filters of a search. They are kept in the URL, under the same names as in the API.

use std::collections::BTreeSet;

use axum::http::Uri;
use dq_api::audit::{Outcome, QueryKind, Search};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};
use url::form_urlencoded;

use crate::config::Config;
use crate::web::console::view::{self, field, options};

/// The parameters of the URL that are not filters. A link to another view does not keep them.
const OTHER_PARAMETERS: [&str; 3] = ["cursor", "after", "format"];
pub const OLDEST_FIRST: &str = "oldest_first";
const LESS_USED: [&str; 10] = [
    "issuer", "subject", "source", "role", "session", "kind", "error", "until", "query_id",
    "unjudged",
];

/// The filters as they were typed, so that `7d` stays `7d` in a bookmark.
pub struct Filters(Vec<(String, String)>);

impl Filters {
    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let pairs = pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, wanted: &str) -> &str {
        self.0.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.conditions().next().is_none()
    }

    pub fn parse(&self) -> Result<Search, Error> {
        Search::from_pairs(self.conditions().filter(|(name, _)| name != OLDEST_FIRST).cloned())
            .map_err(|cause| {
                ErrorCode::BadRequest.because(format!("the filter is not valid: {cause}"))
            })
    }

    /// A link to `page` with these filters and `changes` applied to them. An empty value removes a
    /// filter.
    pub fn link(&self, page: &str, changes: &[(&str, &str)]) -> String {
        let pairs = self.conditions().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = pairs.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        view::link(page, kept.chain(changes.iter().copied()))
    }

    fn conditions(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(name, _)| !OTHER_PARAMETERS.contains(&name.as_str()))
    }

    pub fn form(&self, config: &Config) -> Markup {
        let text = |label, name, example: &str| {
            field(
                label,
                "",
                html! { input name=(name) value=(self.get(name)) placeholder=(example); },
            )
        };
        // The log may name sources and roles that are no longer configured, so these fields suggest
        // values and accept any.
        let suggesting = |label, name, known: BTreeSet<&str>| {
            field(
                label,
                "",
                html! {
                    input name=(name) value=(self.get(name)) list=(name);
                    datalist id=(name) { @for value in known { option value=(value) {} } }
                },
            )
        };
        let sources = config.sources.keys().map(|it| it.as_str()).collect();
        let roles = config.roles().map(|it| it.name.as_str()).collect();
        let issuers = config.issuers.iter().map(|it| it.name.as_str()).collect();
        let choice = |label, name, values: &[&str]| {
            let choices = options(values.iter().map(|value| (value, value)), self.get(name));
            field(label, "", html! { select name=(name) { option value="" { "any" } (choices) } })
        };
        let until =
            html! { input name="until" value=(self.get("until")) placeholder="1h, or a date"; };
        html! {
            form.card.search action="queries" role="search" {
                .fields {
                    (text("Search", "search", "SQL or reason"))
                    (text("Email", "email", ""))
                    (text("Table", "table", ""))
                    (text("Column", "column", "table.column"))
                    (choice("Outcome", "outcome", &Outcome::ALL.map(Outcome::as_str)))
                    (text("Since", "since", "7d, or a date"))
                }
                @if !self.get(OLDEST_FIRST).is_empty() {
                    input type="hidden" name=(OLDEST_FIRST) value=(self.get(OLDEST_FIRST));
                }
                .actions {
                    button.primary { "Filter" }
                    @if !self.is_empty() { a.button.quiet href="queries" { "Clear" } }
                }
                details open[LESS_USED.iter().any(|name| !self.get(name).is_empty())] {
                    summary { "More filters" }
                    .fields {
                        (suggesting("Issuer", "issuer", issuers))
                        (text("Subject", "subject", ""))
                        (suggesting("Source", "source", sources))
                        (suggesting("Role", "role", roles))
                        (text("Session", "session", ""))
                        (text("Query id", "query_id", ""))
                    }
                    .fields {
                        (choice("Kind", "kind", &QueryKind::ALL.map(QueryKind::as_str)))
                        (choice("Error", "error", &ErrorCode::ALL.map(ErrorCode::as_str)))
                        (field("Until", "A date means its start, so that day is left out.", until))
                    }
                    (view::tick("unjudged", self.get("unjudged") == "true", "Only the queries that Table or Column cannot judge"))
                }
            }
        }
    }
}
