//! The pages about logged queries, for auditors. Each read of the log is itself logged.

mod chart;
mod detail;
mod export;
mod filters;
mod list;
mod paging;
mod reads;
mod row;

use dq_api::audit::{LoggedQuery, Outcome};
use maud::{Markup, html};

pub use self::detail::detail;
pub use self::export::export;
pub use self::list::list;
use super::view::{Tone, badge};

fn outcome(logged: &LoggedQuery) -> Markup {
    if logged.damaged.is_some() {
        return badge(Tone::Bad, "damaged");
    }
    let name = if logged.was_denied() { "denied" } else { logged.outcome.as_str() };
    let tone = match logged.outcome {
        _ if logged.was_denied() => Tone::Bad,
        Outcome::Ok => Tone::Good,
        Outcome::Refused => Tone::Bad,
        Outcome::Failed | Outcome::Unknown => Tone::Warning,
        Outcome::Running | Outcome::Cancelled | Outcome::Other(_) => Tone::Plain,
    };
    html! {
        (badge(tone, name)) @if let Some(code) = logged.error_code {
            small { (code) }
        }
    }
}
