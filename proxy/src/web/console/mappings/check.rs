//! The page that shows which roles a login would get, and through which mappings.

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use dq_api::Error;
use dq_api::mapping::{AccessCheck, SimulatedLogin};
use maud::{Markup, html};
use serde::Deserialize;

use super::draft::non_empty;
use super::form::issuer_field;
use super::{claims, table};
use crate::config::Config;
use crate::policy::Reader;
use crate::web::console::view::{self, ErrorPage, Page, Section, Tone, count, field, plain};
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
            subject: non_empty(&self.subject).map(String::from),
            email: non_empty(&self.email).map(String::from),
            email_unverified: self.email_unverified,
            groups: self.groups.lines().filter_map(non_empty).map(String::from).collect(),
            groups_left_out: self.groups_left_out,
            claims: claims::parse(&self.claims)?,
        })
    }

    fn render(&self, config: &Config) -> Markup {
        let tick = |name, ticked, label| {
            html! {
                label.tick { input type="checkbox" name=(name) value="true" checked[ticked]; (label) }
            }
        };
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
                    (field("Groups", "One on each line.", html! {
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

fn answer(found: &AccessCheck) -> Markup {
    let (tone, headline) = match (&found.blocked_by, found.roles.len()) {
        (Some(_), _) => (Tone::Bad, "This login is blocked.".into()),
        (None, 0) => (Tone::Warning, "This login gets no role, so every query is refused.".into()),
        (None, roles) => {
            (Tone::Good, format!("This login gets {}.", count(roles, "role", "roles")))
        }
    };
    let roles = found.roles.iter().map(|it| {
        (&it.mapping, html! { @if it.default { " " (view::badge(Tone::Good, "default")) } })
    });
    let deciding: Vec<_> = roles.chain(found.blocked_by.iter().map(|it| (it, html! {}))).collect();
    let passed_over = found.passed_over.iter().map(|it| (&it.mapping, table::marks(&it.marks)));
    html! {
        (view::notice(tone, &headline, html! {
            "By revision " (found.revision) "."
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
    }
}
