//! Mistakes that a database names well enough, but without saying what to write instead.

use dq_api::Error;

/// Words of the message, in lower case and from any engine, and the hint. The first match wins.
#[rustfmt::skip]
const SLIPS: &[(&[&str], &str)] = &[
    (
        &["to terminate the string", "is never closed", "unterminated quoted"],
        "close the quote; inside text, write ' as ''",
    ),
    (&["must appear in the group by", "isn't in group by", "not in group by"], "add it to GROUP BY, or wrap it in min(…)"),
    (
        &["window functions are not allowed", "misuse of window", "misuse of aliased window"],
        "select the window function in a subquery, and filter on it outside",
    ),
    (
        &["aggregate functions are not allowed", "aggregate function calls cannot", "misuse of a", "invalid use of group function"],
        "filter on an aggregate with HAVING, or compute it in a subquery",
    ),
    (&["for select distinct, order by"], "select that column too, or use GROUP BY and order by min(…)"),
    (&["more than one row returned", "returns more than 1 row"], "use IN, an aggregate or LIMIT 1 for the subquery"),
    (&["same number of", "different number of columns"], "select as many columns on each side"),
    (&["derived table must have its own alias"], "name the subquery: FROM (…) AS t"),
    (&["'limit & in/all/any/some subquery'"], "wrap it once more: IN (SELECT * FROM (… LIMIT n) AS t)"),
    (&["illegal mix of collations"], "give one side the other's collation: x COLLATE utf8mb4_general_ci"),
    (&["division by zero"], "divide by nullif(x, 0)"),
    // PostgreSQL's own hint is to change a setting, which no caller can.
    (&["date/time field value", "syntax for type date", "syntax for type timestamp"], "write dates as '2024-01-31' or '2024-01-31 23:59:00'"),
    (&["integer out of range", "int out of range"], "cast to numeric before the arithmetic"),
    (&["type \"datetime\"", "type \"string\"", "type \"number\"", "type \"nvarchar\"", "type \"double\""], "the usual types are text, int, numeric, float8, date and timestamp"),
];

/// The same, for the rest of PostgreSQL's "operator does not exist: a + b".
#[rustfmt::skip]
const OPERATORS: &[(&[&str], &str)] = &[
    (&[" == "], "compare with a single ="),
    (&[" ~~", " !~~"], "LIKE needs text: write x::text LIKE …"),
    (&["text + ", "varying + "], "join text with ||"),
    (&[" "], "the types differ: cast one side, as in x::text or '2024-01-31'::date"),
];

pub fn remedy(error: &Error) -> Option<String> {
    let message = error.message.lines().next()?.to_lowercase();
    let slips = if message.starts_with("operator does not exist") { OPERATORS } else { SLIPS };
    let (_, hint) = slips.iter().find(|(signs, _)| signs.iter().any(|it| message.contains(it)))?;
    Some((*hint).to_owned())
}
