//! Small components that several pages use.

use maud::{Markup, Render, html};
use url::form_urlencoded;

use super::prose;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tone {
    const fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

/// A link to a page of the console. Pairs with an empty value are left out of its query string.
pub fn link(
    page: &str,
    pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.as_ref().is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => page.to_owned(),
        query => format!("{page}?{query}"),
    }
}

pub fn heading(title: &str, about: impl Render, actions: Markup) -> Markup {
    html! { .heading { div { h1 { (title) } p.muted { (about) } } .actions { (actions) } } }
}

pub fn notice(tone: Tone, headline: &str, more: Markup) -> Markup {
    let role = if matches!(tone, Tone::Bad | Tone::Warning) { "alert" } else { "status" };
    html! {
        .notice.(tone.class()) role=(role) {
            strong { (prose(headline)) }
            @if !more.0.is_empty() { div { (more) } }
        }
    }
}

pub fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

/// The placeholder for an empty list.
pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { .card.empty { h2 { (title) } (advice) } }
}

/// An entry of a `dl`, if there is a value.
pub fn fact(name: &str, value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } }
}

/// A control with its label, and a line of help if `help` is not empty.
pub fn field(label: &str, help: &str, control: Markup) -> Markup {
    html! { label { span { (label) } (control) @if !help.is_empty() { small { (prose(help)) } } } }
}

/// A checkbox that sends `true`, with its label.
pub fn tick(name: &str, is_ticked: bool, label: &str) -> Markup {
    html! {
        label.tick { input type="checkbox" name=(name) value="true" checked[is_ticked]; (label) }
    }
}

/// The options of a `select`, from values and names. If `chosen` is not among the values it is
/// added, because the browser would otherwise silently send another.
pub fn options(
    choices: impl IntoIterator<Item = (impl AsRef<str>, impl Render)>,
    chosen: &str,
) -> Markup {
    let choices: Vec<_> = choices.into_iter().collect();
    html! {
        @for (value, name) in &choices {
            option value=(value.as_ref()) selected[value.as_ref() == chosen] { (name) }
        }
        @if !chosen.is_empty() && choices.iter().all(|(value, _)| value.as_ref() != chosen) {
            option value=(chosen) selected { (chosen) " (unknown)" }
        }
    }
}

/// The links to the previous and the next page. Each is a label, and a URL if that page exists.
pub fn pager(before: (&str, Option<String>), place: &str, after: (&str, Option<String>)) -> Markup {
    let step = |(name, link): &(&str, Option<String>), relation| {
        let is_off = link.is_none().then_some("true");
        html! { a.button href=[link] rel=(relation) aria-disabled=[is_off] { (name) } }
    };
    html! {
        @if before.1.is_some() || after.1.is_some() {
            nav.pager aria-label="Pages" {
                (step(&before, "prev")) span.muted { (place) } (step(&after, "next"))
            }
        }
    }
}
