//! The page that shows which roles a login would get, and through which mappings.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use dq_api::mapping::{AccessCheck, SimulatedLogin, parse_group_list};
use dq_api::{Error, ErrorCode};
use maud::{Markup, html};
use serde::Deserialize;

use super::draft::non_empty;
use super::form::issuer_field;
use super::{claims, table};
use crate::config::Config;
use crate::policy::Reader;
use crate::web::console::view::{self, ErrorPage, Page, Section, Tone, count, field, plain, tick};
use crate::web::console::{Authorized, ConsoleState};
use crate::web::request::query_string;

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckForm {
    issuer: String,
    subject: String,
    email: String,
    groups: String,
    claims: String,
    email_unverified: bool,
    groups_left_out: bool,
}

pub async fn check(
    State(console): ConsoleState,
    reader: Authorized<Reader>,
    uri: Uri,
) -> Result<Response, ErrorPage> {
    let form: CheckForm = query_string(&uri)?;
    let checked = non_empty(&form.issuer).map(|_| reader.policy().check_access(&form.login()?));
    let status = checked.iter().find_map(|it| it.as_ref().err()).map(view::status);
    let body = html! {
        (view::heading("Access check", "What a login would get, and through which mapping.", html! {}))
        (form.render(console.service.config()))
        @match &checked {
            Some(Ok(found)) => (answer(found)),
            Some(Err(error)) => (view::error_notice(error)),
            None => p.help {
                "Enter what the token says. A caller who is refused sees their issuer, subject "
                "and groups in the refusal."
            },
        }
    };
    Ok((status.unwrap_or_default(), Page::new(Section::Check, "Access check", body))
        .into_response())
}

impl CheckForm {
    fn login(&self) -> Result<SimulatedLogin, Error> {
        Ok(SimulatedLogin {
            issuer: self.issuer.as_str().into(),
            subject: non_empty(&self.subject).map(unquoted),
            email: non_empty(&self.email).map(unquoted),
            email_unverified: self.email_unverified,
            groups: groups(&self.groups)?,
            groups_left_out: self.groups_left_out,
            claims: claims::parse(&self.claims)?,
        })
    }

    fn render(&self, config: &Config) -> Markup {
        html! {
            form.card.stack action="check" {
                .fields {
                    (issuer_field(config, &self.issuer))
                    (field("Subject", "", html! {
                        input name="subject" value=(self.subject) spellcheck="false";
                    }))
                    (field("Email", "", html! {
                        input name="email" value=(self.email) spellcheck="false";
                    }))
                }
                .halves {
                    (field("Groups", "One on each line, or the list that a refusal prints.", html! {
                        textarea name="groups" rows="2" spellcheck="false" { (self.groups) }
                    }))
                    (field("Other claims", claims::HELP, html! {
                        textarea name="claims" rows="2" spellcheck="false" { (self.claims) }
                    }))
                }
                .actions {
                    button.primary { "Check" }
                    (tick("email_unverified", self.email_unverified, "The email is not verified"))
                    (tick("groups_left_out", self.groups_left_out, "The token leaves its groups out"))
                }
            }
        }
    }
}

/// A refusal prints names in quotes, and an admin may paste them so.
fn unquoted(name: &str) -> String {
    serde_json::from_str(name).unwrap_or_else(|_| name.to_owned())
}

/// Reads one group from each line, or a list as a refusal prints it.
fn groups(text: &str) -> Result<BTreeSet<String>, Error> {
    let Some(list) = parse_group_list(text) else {
        return Ok(text.lines().filter_map(non_empty).map(unquoted).collect());
    };
    list.map(BTreeSet::from_iter).map_err(|problem| {
        ErrorCode::BadRequest
            .because(problem)
            .with_hint("give every group, as a JSON list or one on each line")
    })
}

fn answer(found: &AccessCheck) -> Markup {
    let (tone, headline) = match (&found.blocked_by, found.roles.len()) {
        (Some(_), _) => (Tone::Bad, "This login is blocked.".into()),
        (None, 0) => (Tone::Warning, "This login gets no role, so every query is refused.".into()),
        (None, roles) => {
            let tone = if found.ambiguous.is_some() { Tone::Warning } else { Tone::Good };
            (tone, format!("This login gets {}.", count(roles, "role", "roles")))
        }
    };
    let roles = found.roles.iter().map(|it| {
        let badge = match (it.default, it.needs_source) {
            (true, false) => view::badge(Tone::Good, "default"),
            (true, true) => view::badge(Tone::Plain, "with --source"),
            (false, _) => html! {},
        };
        (&it.mapping, html! { " " (badge) })
    });
    let near_misses =
        found.near_misses.iter().map(|it| (&it.mapping, html! { small { (plain(&it.reason)) } }));
    let deciding: Vec<_> = roles.chain(found.blocked_by.iter().map(|it| (it, html! {}))).collect();
    let passed_over = found.passed_over.iter().map(|it| (&it.mapping, table::marks(&it.marks)));
    html! {
        (view::notice(tone, &headline, html! {
            "By revision " (found.revision) "."
            @if let Some(reason) = &found.ambiguous {
                " A query that names no source or role is refused: " (plain(reason)) "."
                " A higher priority makes one the default."
            }
            @if found.admin { " With a manage token it is an admin." }
            @if found.auditor { " With a manage token it is an auditor." }
        }))
        @if let Some(claim) = &found.missing_claim {
            (view::notice(Tone::Warning, "A real token with only these claims is rejected.", html! {
                "The issuer requires a value of " code { (plain(claim)) } "."
            }))
        }
        (table::titled("Through these mappings", deciding))
        (table::titled("Mappings that name this login and do not apply", passed_over.collect()))
        (table::titled("Near misses", near_misses.collect()))
    }
}
