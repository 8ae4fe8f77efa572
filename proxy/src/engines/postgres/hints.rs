//! PostgreSQL's dialect and error messages, for hints.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;

use crate::hints::common_errors::*;
use crate::hints::foreign_syntax::{BRACKETS, LISTS_TABLES};
use crate::hints::{DialectHints, Idiom, MissingKind, Rule, Tokens};

const BACKTICKS: &str = "drop the backticks; a name that needs quotes takes \"double quotes\"";
const NUMBERED: &str = "placeholders are $1, $2, …; keep the shell from them with '…'";
const DATES: &str = "write dates as '2024-01-31' or '2024-01-31 23:59:00'";
const OVERFLOW: &str = "cast to numeric before the arithmetic";
const TYPES: &str = "the usual types are text, int, numeric, float8, date and timestamp";
const RAW_BYTES: &str = "a value has bytes that are not UTF-8: select \
                         encode(convert_to(x, 'SQL_ASCII'), 'escape') in place of the column x";
const STATE_TYPE: &str = "state the parameter's type, as in CAST($1 AS text)";
const LIKE_TEXT: &str = "LIKE needs text: write x::text LIKE …";

#[rustfmt::skip]
const FOREIGN_SYNTAX: &[Rule] = &[
    ("`", BACKTICKS),
    ("in ( ? )", "write = ANY($1) for a list, and put the SQL in '…'"),
    ("select [", BRACKETS), ("from [", BRACKETS), (", [ @", BRACKETS), (". [", BRACKETS),
    ("limit # ,", "write LIMIT count OFFSET skipped"),
    ("interval #", "quote the whole interval: INTERVAL '7 days'"),
    ("separator '", "write string_agg(x, ', ')"),
    ("regexp", "write x ~ 'pattern'"),
    ("as '", "an alias takes \"double quotes\", or none"),
    ("= ?", NUMBERED), ("> ?", NUMBERED), ("< ?", NUMBERED), ("( ?", NUMBERED),
    ("like ?", NUMBERED), ("limit ?", NUMBERED), ("select ?", NUMBERED),
];

#[rustfmt::skip]
const COMMON_ERRORS: &[Rule] = &[
    ("to terminate the string", CLOSE_QUOTE), ("unterminated quoted", CLOSE_QUOTE),
    ("must appear in the group by", ADD_TO_GROUP_BY),
    ("window functions are not allowed", WINDOW_IN_SUBQUERY),
    ("aggregate functions are not allowed", USE_HAVING), ("aggregate function calls cannot", USE_HAVING),
    ("for select distinct, order by", "select that column too, or use GROUP BY and order by min(…)"),
    ("more than one row returned", ONE_ROW_SUBQUERY),
    ("same number of", SAME_COLUMN_COUNT),
    ("encoding \"utf8\": 0x00", "PostgreSQL's text cannot hold a NUL character"),
    ("byte sequence for encoding \"utf8\"", RAW_BYTES), ("no equivalent in encoding \"utf8\"", RAW_BYTES),
    ("data type of parameter", STATE_TYPE), ("anonymous composite types", STATE_TYPE),
    ("division by zero", "divide by nullif(x, 0)"),
    // The server's own hint for a date is to change a setting, which no caller can do.
    ("date/time field value", DATES), ("syntax for type date", DATES), ("syntax for type timestamp", DATES),
    ("integer out of range", OVERFLOW), ("int out of range", OVERFLOW),
    ("type \"datetime\"", TYPES), ("type \"string\"", TYPES), ("type \"number\"", TYPES),
    ("type \"nvarchar\"", TYPES), ("type \"double\"", TYPES),
];

/// For the message "operator does not exist: a + b".
#[rustfmt::skip]
const OPERATOR_ERRORS: &[Rule] = &[
    (" == ", "compare with a single ="),
    (" ~~", LIKE_TEXT), (" !~~", LIKE_TEXT),
    ("text + ", "join text with ||"), ("varying + ", "join text with ||"),
    (" ", "the types differ: cast one side, as in x::text or '2024-01-31'::date"),
];

pub struct Hints;

impl DialectHints for Hints {
    fn dialect(&self) -> Dialect {
        Dialect::PostgreSql
    }

    fn type_aliases(&self) -> TypeAliases {
        TypeAliases::new(
            &[
                ("integer", "int"),
                ("boolean", "bool"),
                ("character varying", "varchar"),
                ("character", "char"),
                ("bit varying", "varbit"),
                ("double precision", "float8"),
                ("timestamp without time zone", "timestamp"),
                ("timestamp with time zone", "timestamptz"),
                ("time without time zone", "time"),
                ("time with time zone", "timetz"),
            ],
            &[("varchar", "text")],
        )
    }

    fn foreign_syntax(&self) -> &'static [Rule] {
        FOREIGN_SYNTAX
    }

    fn foreign_names(&self) -> &'static [Rule] {
        &[("sqlite_master", LISTS_TABLES)]
    }

    /// A backtick is an operator here, so such a query can fail with an error other than syntax.
    fn special_hint(&self, error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        (error.message.contains('`') && tokens.has("`")).then(|| BACKTICKS.into())
    }

    fn idiom(&self, idiom: Idiom) -> Option<&'static str> {
        use Idiom::*;
        Some(match idiom {
            Length => "length(x)",
            DatePart => "extract(year FROM x)",
            FormatDate => "to_char(x, 'YYYY-MM-DD')",
            TruncateDate => "date_trunc('month', x)",
            DateDifference => "a::date - b::date for days",
            AddToDate => "x + INTERVAL '7 days'",
            JoinStrings => "string_agg(x::text, ', ')",
            FindText => "strpos(x, part)",
            MatchPattern => "x ~ 'pattern'",
            JsonField => "x->>'key'",
            Median => "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
            Round => "round(x::numeric, 2)",
            ParseDate | SplitText | TextEnds | Greatest | Random | Series => return None,
        })
    }

    fn common_errors(&self, message: &str) -> &'static [Rule] {
        if message.starts_with("operator does not exist") { OPERATOR_ERRORS } else { COMMON_ERRORS }
    }

    fn missing_function<'a>(&self, message: &'a str) -> Option<&'a str> {
        Some(message.strip_prefix("function ")?.split_once('(')?.0)
    }

    fn missing_kind(&self, error: &Error) -> Option<MissingKind> {
        Some(match error.sqlstate.as_deref()? {
            "42703" => MissingKind::Column,
            // The `a` of a column `a.b` is not one of the query's tables.
            "42P01" if error.message.contains("FROM-clause") => MissingKind::Column,
            "42P01" => MissingKind::Table,
            "42702" => MissingKind::AmbiguousColumn,
            _ => return None,
        })
    }

    /// The error's position is used first, because it works in any language of the server.
    fn missing_path(&self, error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        let in_message = || Some(error.message.lines().next()?.split('"').nth(1)?.to_owned());
        error.position.and_then(|position| tokens.dotted_name_at(position)).or_else(in_message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_in_texts_and_comments_do_not_count() {
        let sql = "SELECT 'top 5', $$top 5$$ -- top 5\n /* top 5 */ \"top 5\", é_1 `unclosed top 5";
        let tokens = Tokens::of(sql, &Hints);
        assert!(!tokens.has("top #"));
        assert!(tokens.has("select ' ,") && tokens.has(", é_1 `"));
    }
}
