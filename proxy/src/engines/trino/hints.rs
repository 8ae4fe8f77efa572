//! Trino's dialect and error messages, for hints.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;

use crate::hints::common_errors::*;
use crate::hints::foreign_syntax::{
    BRACKETS, DISTINCT_ON, DOUBLE_COLON_CAST, ILIKE, LISTS_TABLES, array_parameter,
};
use crate::hints::{DialectHints, Idiom, MissingKind, Rule, Tokens};

const INTERVAL: &str = "write INTERVAL '7' DAY";
const JSON_PATH: &str = "write json_extract_scalar(x, '$.key')";
const SERIES: &str = "UNNEST(sequence(1, 9)) AS t(n)";
const CAST_PLACEHOLDER: &str = "give the value its type: CAST(? AS date)";

#[rustfmt::skip]
const FOREIGN_SYNTAX: &[Rule] = &[
    ("select [", BRACKETS), ("from [", BRACKETS), (". [", BRACKETS),
    DOUBLE_COLON_CAST, ILIKE, DISTINCT_ON,
    ("`", "a name that needs quotes takes \"double quotes\""),
    ("$ #", "placeholders are ?, not $1"),
    ("limit # offset", "put OFFSET before LIMIT"), ("limit # ,", "write OFFSET m LIMIT n"),
    ("interval #", INTERVAL),
    ("- > > '", JSON_PATH),
    ("~", "write regexp_like(x, 'pattern')"),
    ("from generate_series", "write FROM UNNEST(sequence(1, 9)) AS t(n)"),
    ("lateral view", "write CROSS JOIN UNNEST(x) AS t(item)"),
];

#[rustfmt::skip]
const COMMON_ERRORS: &[Rule] = &[
    ("is never closed", CLOSE_QUOTE),
    ("appear in group by clause", ADD_TO_GROUP_BY),
    (" over (", WINDOW_IN_SUBQUERY),
    ("clause cannot contain aggregations", USE_HAVING),
    ("sub-query has returned multiple rows", ONE_ROW_SUBQUERY),
    ("different number of fields", SAME_COLUMN_COUNT),
    ("unknown resolvedtype: interval", INTERVAL),
    ("unknown type: ", "CAST takes varchar, bigint, double, decimal(10,2), boolean, date or timestamp"),
    ("could not choose a best candidate", CAST_PLACEHOLDER),
    ("cannot apply operator", NO_CONVERSION), ("cannot check if", NO_CONVERSION),
    ("in value and list items", NO_CONVERSION),
];
const NO_CONVERSION: &str = "Trino never converts text by itself: write DATE '2024-01-31', a bare number, or CAST(x AS type)";

pub struct Hints;

impl DialectHints for Hints {
    fn dialect(&self) -> Dialect {
        Dialect::Trino
    }

    fn type_aliases(&self) -> TypeAliases {
        TypeAliases::new(&[("integer", "int")], &[])
    }

    fn foreign_syntax(&self) -> &'static [Rule] {
        FOREIGN_SYNTAX
    }

    fn foreign_names(&self) -> &'static [Rule] {
        &[
            ("sqlite_master", LISTS_TABLES),
            ("pg_catalog", LISTS_TABLES),
            ("pg_tables", LISTS_TABLES),
        ]
    }

    fn special_hint(&self, _error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        array_parameter(tokens)
    }

    fn syntax_hint(&self, error: &Error, _tokens: &Tokens<'_>) -> Option<String> {
        let is_in_name = error.message.starts_with("syntax error at") && !error.message.is_ascii();
        is_in_name.then(|| "a name with letters beyond ASCII takes \"double quotes\"".into())
    }

    fn idiom(&self, idiom: Idiom) -> Option<&'static str> {
        use Idiom::*;
        Some(match idiom {
            Length => "length(x)",
            DatePart => "extract(year FROM x)",
            FormatDate => "date_format(x, '%Y-%m-%d')",
            TruncateDate => "date_trunc('month', x)",
            DateDifference => "date_diff('day', a, b)",
            AddToDate => "date_add('day', 7, x)",
            ParseDate => "date_parse(x, '%Y-%m-%d') or from_unixtime(x)",
            JoinStrings => "array_join(array_agg(x), ', ')",
            FindText => "strpos(x, part)",
            TextEnds => "substr(x, 1, n) or substr(x, -n)",
            JsonField => "json_extract_scalar(x, '$.key')",
            Median => "approx_percentile(x, 0.5)",
            Series => SERIES,
            SplitText | MatchPattern | Greatest | Round | Random => return None,
        })
    }

    fn common_errors(&self, _message: &str) -> &'static [Rule] {
        COMMON_ERRORS
    }

    fn missing_function<'a>(&self, message: &'a str) -> Option<&'a str> {
        Some(message.strip_prefix("function '")?.split_once("' not registered")?.0)
    }

    fn missing_kind(&self, error: &Error) -> Option<MissingKind> {
        Some(match error.cause.as_deref()? {
            "column_not_found" => MissingKind::Column,
            "ambiguous_name" => MissingKind::AmbiguousColumn,
            "table_not_found"
            | "schema_not_found"
            | "catalog_not_found"
            | "missing_schema_name"
            | "missing_catalog_name" => MissingKind::Table,
            _ => return None,
        })
    }

    fn missing_path(&self, error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        let is_table = self.missing_kind(error) == Some(MissingKind::Table);
        let written = error.position.filter(|_| is_table).and_then(|at| tokens.dotted_name_at(at));
        written.or_else(|| error.message.split('\'').nth(1).map(str::to_owned))
    }
}
