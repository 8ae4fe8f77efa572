//! Hints for syntax from another dialect, and for typing mistakes that are common in any.

use dq_api::text::{is_invisible, nearest, shorten};
use dq_api::{Error, ErrorCode};

use super::{Rule, Tokens};

const KEYWORDS: [&str; 12] = [
    "FROM", "WHERE", "GROUP", "ORDER", "HAVING", "LIMIT", "JOIN", "UNION", "SELECT", "DISTINCT",
    "BETWEEN", "OFFSET",
];

// Rules that hold in several dialects, for the engines' own lists.
pub const DOUBLE_COLON_CAST: Rule = (": :", "write CAST(x AS type), not x::type");
pub const ILIKE: Rule = ("ilike", "write lower(x) LIKE lower(pattern)");
pub const DISTINCT_ON: Rule =
    ("distinct on (", "number the rows with row_number() OVER (…) in a subquery");
pub const BRACKETS: &str = "drop the [brackets], and spell each name as `dq schema` does";
pub const LISTS_TABLES: &str = "`dq schema` lists the tables";

/// These hold in every dialect. They are tried after the dialect's own rules.
#[rustfmt::skip]
const SYNTAX: &[Rule] = &[
    ("top (", "drop TOP, and end the query with LIMIT n"),
    ("qualify", "there is no QUALIFY: filter on the window function in an outer query"),
    ("* except (", "there is no * EXCEPT: list the columns"),
    ("* exclude", "there is no * EXCLUDE: list the columns"),
    ("group by all", "list the columns to group by, or their numbers: GROUP BY 1, 2"),
    (", from", "drop the comma before FROM"),
    ("limit # order", "put ORDER BY before LIMIT"),
    ("from order", KEYWORD_NAME),
    ("join order", KEYWORD_NAME),
    ("from group", KEYWORD_NAME),
    ("\\", "drop the backslash; to avoid shell quoting, send the SQL on standard input with `-`"),
    ("‘", CURLY),
    ("’", CURLY),
    ("“", CURLY),
];
const KEYWORD_NAME: &str =
    "that is a keyword: spell the table as `dq schema` does, quotes included";
const CURLY: &str = "replace the curly quotes with straight ones";

/// Other databases' built-in names. They parse everywhere, and then fail as names that do not exist.
const NAMES: &[Rule] = &[
    ("rownum", "write LIMIT n, or row_number() OVER (…)"),
    ("sysdate", "write CURRENT_TIMESTAMP"),
    ("dual", "leave out FROM dual"),
];

/// For a dialect that writes a list parameter as `IN (?)`. It may read the other forms as calls, so
/// the error can be of any kind.
pub fn array_parameter(tokens: &Tokens<'_>) -> Option<String> {
    let forms = ["any ( ?", "any ( $", "all ( ?", "all ( $", "in ?"];
    forms.iter().any(|form| tokens.has(form)).then(|| "write IN (?) or NOT IN (?)".into())
}

pub fn hint(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    let dialect = tokens.dialect;
    if let Some(token) = tokens.all().iter().find(|token| token.text.starts_with(is_invisible)) {
        return Some(format!("replace the invisible {} with a space", token.text.escape_unicode()));
    }
    if let Some(hint) = dialect.special_hint(error, tokens) {
        return Some(hint);
    }
    if error.code == ErrorCode::SyntaxError {
        if let Some([_, count]) = tokens.runs("top #").next() {
            let count = shorten(count.text, 20);
            return Some(format!("drop TOP {count}, and end the query with LIMIT {count}"));
        }
        return first_match(dialect.foreign_syntax(), SYNTAX, |pattern| tokens.has(pattern))
            .or_else(|| misspelled_keyword(error, tokens))
            .or_else(|| dialect.syntax_hint(error, tokens));
    }
    dialect.missing_kind(error)?;
    let message = error.message.to_lowercase();
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let is_named = |name: &str| message.split(|c| !is_word(c)).any(|word| word == name);
    first_match(dialect.foreign_names(), NAMES, is_named)
}

fn first_match(own: &[Rule], common: &[Rule], matches: impl Fn(&str) -> bool) -> Option<String> {
    own.iter().chain(common).find(|(pattern, _)| matches(pattern)).map(|(_, hint)| (*hint).into())
}

/// A parser takes a misspelled keyword for an alias, so its error is at that word or at the next.
fn misspelled_keyword(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    let at = tokens.before(error.position?).len();
    let suspects = tokens.all().iter().skip(at.saturating_sub(1)).take(2);
    suspects.filter(|token| token.text.len() >= 3 && token.text == token.unquoted()).find_map(
        |token| {
            let word = token.text.to_uppercase();
            let keyword = *nearest(&word, KEYWORDS).first()?;
            // A plural, such as `orders`, is far more likely to be a table.
            let is_typo = !word.starts_with(keyword) && word.len().abs_diff(keyword.len()) <= 1;
            let is_word = ["OVER", "FOR"].contains(&word.as_str());
            (is_typo && !is_word && token.is("@")).then(|| format!("did you mean {keyword}?"))
        },
    )
}
