//! Functions from another dialect.

use dq_api::Error;
use dq_api::query::Dialect::{self, MySql, PostgreSql, Sqlite};
use dq_api::text::nearest;

use super::missing::{self, Kind};
use super::tokens::Tokens;

/// The names that an agent may try, and what to write in PostgreSQL, SQLite and MySQL.
#[rustfmt::skip]
const FUNCTIONS: &[(&[&str], [&str; 3])] = &[
    (&["ifnull", "isnull", "nvl"], ["coalesce(x, y)"; 3]),
    (&["if", "iif", "iff", "decode"], ["CASE WHEN c THEN x ELSE y END"; 3]),
    (&["len"], ["length(x)", "length(x)", "char_length(x)"]),
    (&["now", "getdate", "curdate", "today"], ["CURRENT_TIMESTAMP or CURRENT_DATE"; 3]),
    (
        &["year", "month", "day", "datepart", "date_part"],
        ["extract(year FROM x)", "strftime('%Y', x), or %m or %d", "extract(year FROM x)"],
    ),
    (
        &["strftime", "date_format", "to_char", "format_date"],
        ["to_char(x, 'YYYY-MM-DD')", "strftime('%Y-%m-%d', x)", "date_format(x, '%Y-%m-%d')"],
    ),
    (
        &["date_trunc", "datetrunc"],
        ["date_trunc('month', x)", "date(x, 'start of month')", "date_format(x, '%Y-%m-01')"],
    ),
    (
        &["datediff", "date_diff", "timestampdiff", "julianday", "age"],
        ["a::date - b::date for days", "julianday(a) - julianday(b)", "datediff(a, b)"],
    ),
    (
        &["dateadd", "date_add", "date_sub"],
        ["x + INTERVAL '7 days'", "date(x, '+7 days')", "x + INTERVAL 7 DAY"],
    ),
    (
        &["group_concat", "string_agg", "listagg", "array_agg"],
        ["string_agg(x::text, ', ')", "group_concat(x, ', ')", "group_concat(x SEPARATOR ', ')"],
    ),
    (&["instr", "strpos", "charindex", "locate"], ["strpos(x, part)", "instr(x, part)", "instr(x, part)"]),
    (&["json_extract", "json_value"], ["x->>'key'", "x->>'key'", "json_value(x, '$.key')"]),
    (&["greatest", "least"], ["", "max(x, y) or min(x, y)", ""]),
    (&["median"], ["percentile_cont(0.5) WITHIN GROUP (ORDER BY x)", "", ""]),
    (&["convert", "to_number", "try_cast", "safe_cast"], ["CAST(x AS type)"; 3]),
    (&["split_part"], ["", "", "substring_index(substring_index(x, ',', n), ',', -1)"]),
    (&["regexp_like"], ["x ~ 'pattern'", "", "x REGEXP 'pattern'"]),
    (&["any_value"], ["min(x)"; 3]),
    (&["random"], ["", "", "rand()"]),
    (&["to_date", "to_timestamp"], ["", "", "str_to_date(x, '%Y-%m-%d') or from_unixtime(x)"]),
    (&["generate_series"], ["", "", "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 9)"]),
    (&["left", "right"], ["", "substr(x, 1, n) or substr(x, -n)", ""]),
    (&["round"], ["round(x::numeric, 2)", "", ""]),
];

/// Their first argument is a keyword, which PostgreSQL and SQLite take for a missing column.
const WITH_KEYWORD: [&str; 5] = ["datediff", "dateadd", "datepart", "timestampdiff", "convert"];
/// Every engine has these, so a name near one is a typo.
const COMMON: [&str; 10] = [
    "count",
    "sum",
    "avg",
    "length",
    "lower",
    "upper",
    "coalesce",
    "replace",
    "substring",
    "round",
];

/// What to write instead of the function that the database did not find.
pub fn local_form(error: &Error, dialect: Dialect, tokens: &Tokens<'_>) -> Option<String> {
    let message = error.message.to_lowercase();
    let name = match dialect {
        PostgreSql | Sqlite if missing::kind(error, dialect) == Some(Kind::Column) => {
            WITH_KEYWORD.into_iter().find(|name| tokens.has(&format!("{name} ( @ ,")))?
        }
        PostgreSql => message.strip_prefix("function ")?.split_once('(')?.0,
        Sqlite => message.strip_prefix("no such function: ")?,
        MySql => message.strip_prefix("function ")?.split_once(" does not exist")?.0,
        Dialect::Other(_) => return None,
    };
    let name = name.rsplit('.').next().filter(|name| tokens.has(name))?;
    let Some((_, forms)) = FUNCTIONS.iter().find(|(names, _)| names.contains(&name)) else {
        let near = nearest(name, COMMON).into_iter().find(|near| !name.contains(near));
        return near.map(|near| format!("did you mean {near}?"));
    };
    let form = match (dialect, forms) {
        (PostgreSql, [form, ..]) | (Sqlite, [_, form, _]) | (MySql, [.., form]) => form,
        (Dialect::Other(_), _) => return None,
    };
    (!form.is_empty()).then(|| format!("in {dialect}, write {form}"))
}
