//! The pages on which approvers decide requests for a role.

mod detail;
mod list;

use dq_api::access_request::{Person, RequestState};
use maud::{Markup, html};

pub use self::detail::{decide, show};
pub use self::list::list;
use super::view::{Tone, badge, plain};

fn state_badge(state: RequestState) -> Markup {
    let tone = match state {
        RequestState::Open => Tone::Warning,
        RequestState::Approved => Tone::Good,
        RequestState::Denied => Tone::Bad,
        _ => Tone::Plain,
    };
    badge(tone, state.as_str())
}

fn person(person: &Person) -> Markup {
    html! {
        strong { (plain(person.name())) }
        small { "subject " (plain(&person.subject)) " at " (plain(&person.issuer)) }
    }
}
