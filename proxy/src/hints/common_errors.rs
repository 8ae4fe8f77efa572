//! Hints for mistakes that a database names well enough, but without saying what to write instead.
//! Each engine matches its own messages to the hints here.

use dq_api::Error;

use super::DialectHints;

pub const CLOSE_QUOTE: &str = "close the quote; inside text, write ' as ''";
pub const ADD_TO_GROUP_BY: &str = "add it to GROUP BY, or wrap it in min(…)";
pub const WINDOW_IN_SUBQUERY: &str =
    "select the window function in a subquery, and filter on it outside";
pub const USE_HAVING: &str = "filter on an aggregate with HAVING, or compute it in a subquery";
pub const ONE_ROW_SUBQUERY: &str = "use IN, an aggregate or LIMIT 1 for the subquery";
pub const SAME_COLUMN_COUNT: &str = "select as many columns on each side";

pub fn hint(error: &Error, dialect: &dyn DialectHints) -> Option<String> {
    let message = error.message.lines().next()?.to_lowercase();
    let mut rules = dialect.common_errors(&message).iter();
    rules.find(|(phrase, _)| message.contains(phrase)).map(|(_, hint)| (*hint).to_owned())
}
