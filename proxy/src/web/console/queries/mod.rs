//! The pages about logged queries, for auditors. Each read of the log is itself logged.

mod chart;
mod detail;
mod export;
mod filters;
mod list;

use dq_api::audit::{LoggedQuery, Outcome};
use maud::{Markup, html};

pub use self::detail::detail;
pub use self::export::export;
pub use self::list::list;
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
