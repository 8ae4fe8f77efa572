//! The page on which a person reveals an agent's answer, or gets the pseudonym of a value.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use dq_api::Error;
use dq_api::masks::Pseudonym;
use dq_api::reveal::{PseudonymRequest, RevealReply, RevealRequest};
use dq_common::answer::{Answer, Format};
use maud::{Markup, html};
use serde::Deserialize;

use super::access::parse_form;
use super::view::{self, ErrorPage, Page, Section, Tone, count, field, lines, options, plain};
use super::{Authorized, ConsoleState};
use crate::policy::Revealer;
use crate::service::Service;
use crate::web::request::malformed;

pub const PATH: &str = "/console/reveal";
const MAX_VALUES_BYTES: usize = 4 << 20;
const MAX_UNKNOWN_SHOWN: usize = 100;

/// The fields of both forms. Only the form for a pseudonym has a `value`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    source: String,
    reason: String,
    text: String,
    format: String,
    domain: String,
    value: Option<String>,
}

pub async fn show(revealer: Authorized<Revealer>) -> Page {
    page(&revealer, &Form::default(), html! {})
}

pub async fn submit(
    State(console): ConsoleState,
    revealer: Authorized<Revealer>,
    form: Bytes,
) -> Result<(StatusCode, Page), ErrorPage> {
    let form: Form = parse_form(&form)?;
    let result = match &form.value {
        Some(value) => pseudonym(&console.service, &revealer, &form, value).await,
        None => reveal(&console.service, &revealer, &form).await,
    };
    let (status, above) = match result {
        Ok(result) => (StatusCode::OK, result),
        Err(error) => (view::status(&error), view::error_notice(&error)),
    };
    Ok((status, page(&revealer, &form, above)))
}

async fn reveal(
    service: &Service,
    revealer: &Authorized<Revealer>,
    form: &Form,
) -> Result<Markup, Error> {
    let answer = Answer::new(&form.text, Format::named(&form.format));
    let (source, reason) = (form.source.as_str().into(), form.reason.clone());
    let request = RevealRequest { source, reason, pseudonyms: answer.pseudonyms() };
    let RevealReply { values, unknown } = service.reveal(revealer, &request).await?;
    let revealed = answer.with_values(&values, MAX_VALUES_BYTES)?;
    Ok(html! {
        @if !unknown.is_empty() { (unknown_notice(&unknown)) }
        section.card.stack.editor {
            h2 {
                (count(values.len(), "value", "values")) " revealed"
                small { "quoted for " (answer.format.name()) }
            }
            // A browser drops the first line break here, and in a text area.
            pre.whole { "\n" (lines(&revealed)) }
        }
    })
}

async fn pseudonym(
    service: &Service,
    revealer: &Authorized<Revealer>,
    form: &Form,
    value: &str,
) -> Result<Markup, Error> {
    let request = PseudonymRequest {
        source: form.source.as_str().into(),
        reason: form.reason.clone(),
        domain: form.domain.trim().parse().map_err(|cause| malformed("domain", &cause))?,
        value: value.into(),
    };
    let found = service.pseudonym(revealer, &request).await?.pseudonym;
    Ok(html! {
        section.card.stack.editor {
            h2 { "Its pseudonym" small { "to give to your agent" } }
            pre.whole { (found) }
        }
    })
}

fn unknown_notice(unknown: &[Pseudonym]) -> Markup {
    let headline =
        count(unknown.len(), "unknown pseudonym was left.", "unknown pseudonyms were left.");
    let listed = html! {
        "No masked column of the source has the value of"
        @for pseudonym in unknown.iter().take(MAX_UNKNOWN_SHOWN) { " " code { (pseudonym) } }
        @if unknown.len() > MAX_UNKNOWN_SHOWN { " …" }
    };
    html! { .editor { (view::notice(Tone::Warning, &headline, listed)) } }
}

fn page(revealer: &Authorized<Revealer>, form: &Form, above: Markup) -> Page {
    const ABOUT: &str =
        "The log gets your name, your reason and the pseudonyms, and never a value.";
    let sources = revealer.sources().map(|name| (name.as_str(), plain(name)));
    let purpose = html! {
        (revealer.form_token())
        (field("Source", "", html! { select name="source" { (options(sources, &form.source)) } }))
        (field("Reason", "", html! { input name="reason" value=(form.reason) required; }))
    };
    let formats = Format::ALL.map(|format| (format.name(), format.name()));
    let formats = [("", "as it appears")].into_iter().chain(formats);
    let body = html! {
        (view::heading("Reveal", ABOUT, html! {}))
        (above)
        form.card.stack.editor method="post" action="reveal" autocomplete="off" {
            (field("The agent’s answer", "Text, Markdown, CSV or JSON, with pseudonyms in it.", html! {
                textarea name="text" rows="10" required spellcheck="false" { "\n" (form.text) }
            }))
            .fields {
                (purpose)
                (field("Format", "", html! { select name="format" { (options(formats, &form.format)) } }))
            }
            .actions { button.primary { "Show the values" } }
        }
        form.card.stack.editor method="post" action="reveal" autocomplete="off" {
            h2 { "The other way" small { "to ask the agent about one person" } }
            .fields {
                (field("Value", "Exactly as the database holds it.", html! {
                    input name="value" value=[&form.value] required spellcheck="false";
                }))
                (field("Domain", "As `dq schema` shows it, such as `email`.", html! {
                    input name="domain" value=(form.domain) required;
                }))
            }
            .fields { (purpose) }
            .actions { button { "Get the pseudonym" } }
        }
    };
    Page::new(Section::Reveal, "Reveal", body)
}
