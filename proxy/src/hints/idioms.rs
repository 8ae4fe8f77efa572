//! Hints for a function that belongs to another dialect.

use dq_api::Error;
use dq_api::text::nearest;

use super::{MissingKind, Tokens};

/// A task that the dialects write in different ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Idiom {
    Length,
    DatePart,
    FormatDate,
    TruncateDate,
    DateDifference,
    AddToDate,
    ParseDate,
    JoinStrings,
    FindText,
    SplitText,
    TextEnds,
    MatchPattern,
    JsonField,
    Greatest,
    Median,
    Round,
    Random,
    Series,
}

/// The functions that a caller may try for each idiom.
#[rustfmt::skip]
const IDIOMS: &[(&[&str], Idiom)] = &[
    (&["len"], Idiom::Length),
    (&["year", "month", "day", "datepart", "date_part"], Idiom::DatePart),
    (&["strftime", "date_format", "to_char", "format_date"], Idiom::FormatDate),
    (&["date_trunc", "datetrunc"], Idiom::TruncateDate),
    (&["datediff", "date_diff", "timestampdiff", "julianday", "age"], Idiom::DateDifference),
    (&["dateadd", "date_add", "date_sub"], Idiom::AddToDate),
    (&["to_date", "to_timestamp"], Idiom::ParseDate),
    (&["group_concat", "string_agg", "listagg", "array_agg"], Idiom::JoinStrings),
    (&["instr", "strpos", "charindex", "locate"], Idiom::FindText),
    (&["split_part"], Idiom::SplitText),
    (&["left", "right"], Idiom::TextEnds),
    (&["regexp_like"], Idiom::MatchPattern),
    (&["json_extract", "json_value"], Idiom::JsonField),
    (&["greatest", "least"], Idiom::Greatest),
    (&["median"], Idiom::Median),
    (&["round"], Idiom::Round),
    (&["random"], Idiom::Random),
    (&["generate_series"], Idiom::Series),
];

/// Functions that standard SQL can replace in every dialect.
#[rustfmt::skip]
const STANDARD_FORMS: &[(&[&str], &str)] = &[
    (&["ifnull", "isnull", "nvl"], "coalesce(x, y)"),
    (&["if", "iif", "iff", "decode"], "CASE WHEN c THEN x ELSE y END"),
    (&["now", "getdate", "curdate", "today"], "CURRENT_TIMESTAMP or CURRENT_DATE"),
    (&["convert", "to_number", "try_cast", "safe_cast"], "CAST(x AS type)"),
    (&["any_value"], "min(x)"),
];

/// The first argument of these functions is a keyword. A database that lacks the function reports
/// that keyword as a missing column.
const WITH_KEYWORD: [&str; 5] = ["datediff", "dateadd", "datepart", "timestampdiff", "convert"];
/// Every engine has these functions, so a name that is close to one of them is a typo.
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
pub fn hint(error: &Error, tokens: &Tokens<'_>) -> Option<String> {
    let (dialect, message) = (tokens.dialect, error.message.to_lowercase());
    let name = if dialect.missing_kind(error) == Some(MissingKind::Column) {
        let missing = dialect.missing_path(error, tokens)?;
        WITH_KEYWORD.into_iter().find(|name| tokens.has(&format!("{name} ( {missing} ,")))?
    } else {
        dialect.missing_function(&message)?
    };
    let name = name.rsplit('.').next().filter(|name| tokens.has(name))?;
    let form = match (find(STANDARD_FORMS, name), find(IDIOMS, name)) {
        (Some(form), _) => form,
        (None, Some(idiom)) => dialect.idiom(idiom)?,
        (None, None) => {
            let near = nearest(name, COMMON).into_iter().find(|near| !name.contains(near));
            return near.map(|near| format!("did you mean {near}?"));
        }
    };
    Some(format!("in {}, write {form}", dialect.dialect()))
}

fn find<T: Copy>(table: &[(&[&str], T)], name: &str) -> Option<T> {
    table.iter().find(|(names, _)| names.contains(&name)).map(|(_, value)| *value)
}
