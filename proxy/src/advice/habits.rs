//! Syntax from another dialect, and slips that are common in any.

use dq_api::query::Dialect::{self, MySql, PostgreSql, Sqlite};
use dq_api::text::{is_invisible, nearest, shorten};
use dq_api::{Error, ErrorCode};

use super::tokens::Tokens;

const ALL: &[Dialect] = &[PostgreSql, Sqlite, MySql];
const KEYWORDS: [&str; 12] = [
    "FROM", "WHERE", "GROUP", "ORDER", "HAVING", "LIMIT", "JOIN", "UNION", "SELECT", "DISTINCT",
    "BETWEEN", "OFFSET",
];

/// The tokens that give a habit away, the dialects that lack it, and what to write there.
#[rustfmt::skip]
const HABITS: &[(&str, &[Dialect], &str)] = &[
    ("top (", ALL, "drop TOP, and end the query with LIMIT n"),
    ("`", &[PostgreSql], "drop the backticks; a name that needs quotes takes \"double quotes\""),
    ("select [", &[PostgreSql, MySql], BRACKETS),
    ("from [", &[PostgreSql, MySql], BRACKETS),
    (", [ @", &[PostgreSql, MySql], BRACKETS),
    (". [", &[PostgreSql, MySql], BRACKETS),
    ("limit # ,", &[PostgreSql], "write LIMIT count OFFSET skipped"),
    ("fetch first", &[Sqlite], "write LIMIT n"),
    ("fetch next", &[Sqlite], "write LIMIT n OFFSET skipped"),
    (": :", &[Sqlite, MySql], "write CAST(x AS type), not x::type"),
    ("ilike", &[Sqlite, MySql], "write lower(x) LIKE lower(pattern)"),
    ("distinct on (", &[Sqlite, MySql], "number the rows with row_number() OVER (…) in a subquery"),
    ("full join", &[MySql], NO_FULL_JOIN),
    ("full outer", &[MySql], NO_FULL_JOIN),
    ("nulls first", &[MySql], "NULLs sort first when ascending; otherwise, ORDER BY x IS NOT NULL, x"),
    ("nulls last", &[MySql], "write ORDER BY x IS NULL, x"),
    (") filter (", &[MySql], "there is no FILTER: write count(CASE WHEN c THEN 1 END)"),
    ("distinct from", &[MySql], "x <=> y is true if they are equal or both NULL"),
    ("- interval '", &[MySql], MYSQL_INTERVAL),
    ("+ interval '", &[MySql], MYSQL_INTERVAL),
    ("as text )", &[MySql], MYSQL_CASTS),
    ("as varchar", &[MySql], MYSQL_CASTS),
    ("as int )", &[MySql], MYSQL_CASTS),
    ("as integer )", &[MySql], MYSQL_CASTS),
    ("as bigint )", &[MySql], MYSQL_CASTS),
    ("as numeric", &[MySql], MYSQL_CASTS),
    ("as timestamp )", &[MySql], MYSQL_CASTS),
    ("from \"", &[MySql], BACKTICKS),
    ("join \"", &[MySql], BACKTICKS),
    ("- > '", &[MySql], JSON_PATH),
    ("- > > '", &[MySql], JSON_PATH),
    ("extract (", &[Sqlite], "write strftime('%Y', x), with %m for the month or %d for the day"),
    ("interval '", &[Sqlite], SQLITE_INTERVAL),
    ("interval #", &[Sqlite], SQLITE_INTERVAL),
    ("interval #", &[PostgreSql], "quote the whole interval: INTERVAL '7 days'"),
    ("date '", &[Sqlite], "a date is plain text here: '2024-01-31'"),
    ("separator '", &[PostgreSql, Sqlite], "write string_agg(x, ', ')"),
    ("regexp", &[PostgreSql], "write x ~ 'pattern'"),
    ("qualify", ALL, "there is no QUALIFY: filter on the window function in an outer query"),
    ("* except (", ALL, "there is no * EXCEPT: list the columns"),
    ("* exclude", ALL, "there is no * EXCLUDE: list the columns"),
    ("group by all", ALL, "list the columns to group by, or their numbers: GROUP BY 1, 2"),
    (", from", ALL, "drop the comma before FROM"),
    ("limit # order", ALL, "put ORDER BY before LIMIT"),
    ("as '", &[PostgreSql], "an alias takes \"double quotes\", or none"),
    ("from order", ALL, KEYWORD_NAME),
    ("join order", ALL, KEYWORD_NAME),
    ("from group", ALL, KEYWORD_NAME),
    ("\\", ALL, "drop the backslash; to avoid shell quoting, send the SQL on standard input with `-`"),
    ("= ?", &[PostgreSql], NUMBERED),
    ("> ?", &[PostgreSql], NUMBERED),
    ("< ?", &[PostgreSql], NUMBERED),
    ("( ?", &[PostgreSql], NUMBERED),
    ("like ?", &[PostgreSql], NUMBERED),
    ("limit ?", &[PostgreSql], NUMBERED),
    ("select ?", &[PostgreSql], NUMBERED),
    ("‘", ALL, CURLY),
    ("’", ALL, CURLY),
    ("“", ALL, CURLY),
];
const BRACKETS: &str = "drop the [brackets], and spell each name as `dq schema` does";
const KEYWORD_NAME: &str =
    "that is a keyword: spell the table as `dq schema` does, quotes included";
const SQLITE_INTERVAL: &str = "write date(x, '-7 days') or datetime(x, '+1 month')";
const NO_FULL_JOIN: &str = "there is no FULL JOIN: write a LEFT JOIN, UNION, and a RIGHT JOIN";
const MYSQL_INTERVAL: &str = "write INTERVAL 7 DAY, without quotes";
const MYSQL_CASTS: &str = "CAST takes CHAR, SIGNED, DECIMAL(10,2), DOUBLE, DATE or DATETIME";
const BACKTICKS: &str =
    "\"double quotes\" make text here; a name that needs quotes takes `backticks`";
const JSON_PATH: &str = "write json_value(x, '$.key') or json_extract(x, '$.key')";
const NUMBERED: &str = "placeholders are $1, $2, …; keep the shell from them with '…'";
const CURLY: &str = "replace the curly quotes with straight ones";

/// Habits that parse here, and then fail as a name that does not exist.
#[rustfmt::skip]
const FALSE_NAMES: &[(&str, &[Dialect], &str)] = &[
    ("rownum", ALL, "write LIMIT n, or row_number() OVER (…)"),
    ("sysdate", ALL, "write CURRENT_TIMESTAMP"),
    ("dual", ALL, "leave out FROM dual"),
    ("sqlite_master", ALL, "`dq schema` lists the tables"),
    ("information_schema", &[Sqlite], "`dq schema` lists the tables"),
];

pub fn local_form(error: &Error, dialect: Dialect, tokens: &Tokens<'_>) -> Option<String> {
    let find = |habits: &[(&str, &[Dialect], &str)], shows: &dyn Fn(&str) -> bool| {
        let mut here = habits.iter().filter(|(_, dialects, _)| dialects.contains(&dialect));
        here.find(|(sign, ..)| shows(sign)).map(|(.., hint)| (*hint).to_owned())
    };
    if let Some(token) = tokens.all().iter().find(|token| token.text.starts_with(is_invisible)) {
        return Some(format!("replace the invisible {} with a space", token.text.escape_unicode()));
    }
    let message = error.message.to_lowercase();
    // MariaDB takes `$1` for a name, and MySQL for a quote.
    if dialect == MySql && tokens.has("$ #") {
        return Some("placeholders are ?, not $1".into());
    }
    // To PostgreSQL a backtick is an operator, so some such queries get past its parser.
    if error.code == ErrorCode::SyntaxError || (dialect == PostgreSql && message.contains('`')) {
        if let Some([_, count]) = tokens.runs("top #").next() {
            let count = shorten(count.text, 20);
            return Some(format!("drop TOP {count}, and end the query with LIMIT {count}"));
        }
        return find(HABITS, &|sign| tokens.has(sign))
            .or_else(|| misspelled_keyword(error, tokens))
            .or_else(|| unnamed_subquery(error, tokens));
    }
    super::missing::kind(error, dialect)?;
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    find(FALSE_NAMES, &|name| message.split(|c| !is_word(c)).any(|word| word == name))
}

/// A parser takes a misspelled keyword for an alias, and so complains of it or of the next word.
fn misspelled_keyword(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    let at = tokens.all().len() - tokens.at(Some(error.position?)).len();
    let suspects = tokens.all().iter().skip(at.saturating_sub(1)).take(2);
    suspects.filter(|token| token.text.len() >= 3 && token.text == token.unquoted()).find_map(
        |token| {
            let word = token.text.to_uppercase();
            let keyword = *nearest(&word, KEYWORDS).first()?;
            // A plural, such as `orders`, is far more likely a table.
            let is_slip = !word.starts_with(keyword) && word.len().abs_diff(keyword.len()) <= 1;
            let is_word = ["OVER", "FOR"].contains(&word.as_str());
            (is_slip && !is_word && token.is("@")).then(|| format!("did you mean {keyword}?"))
        },
    )
}

/// MariaDB calls that a syntax error at whatever follows the subquery.
fn unnamed_subquery(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    let before = &tokens.all()[..tokens.all().len() - tokens.at(Some(error.position?)).len()];
    let has_one = tokens.has("from ( select") || tokens.has("join ( select");
    (tokens.dialect == MySql && has_one && before.last()?.is(")"))
        .then(|| "if a subquery in FROM ends here, name it: FROM (…) AS t".into())
}
