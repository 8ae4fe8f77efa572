//! The pages about logged queries, for auditors. Each reading is itself logged.

mod chart;
mod export;
mod filters;
mod list;
mod one;

use dq_api::audit::{LoggedQuery, Outcome};
use maud::{Markup, html};

pub use self::export::export;
pub use self::list::list;
pub use self::one::one;
use super::view::{Tone, badge};

fn outcome(logged: &LoggedQuery) -> Markup {
    let tone = match logged.outcome {
        Outcome::Ok => Tone::Good,
        Outcome::Refused => Tone::Bad,
        Outcome::Failed | Outcome::Unknown => Tone::Warning,
        Outcome::Running | Outcome::Cancelled | Outcome::Other(_) => Tone::Plain,
    };
    html! {
        (badge(tone, logged.outcome.as_str())) @if let Some(code) = logged.error_code {
            small { (code) }
        }
    }
}
