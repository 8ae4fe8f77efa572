//! SQLite's dialect and error messages, for hints.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;

use crate::hints::common_errors::*;
use crate::hints::foreign_syntax::{
    DISTINCT_ON, DOUBLE_COLON_CAST, ILIKE, LISTS_TABLES, array_parameter,
};
use crate::hints::{DialectHints, Idiom, MissingKind, Rule, Tokens};

const INTERVAL: &str = "write date(x, '-7 days') or datetime(x, '+1 month')";

#[rustfmt::skip]
const FOREIGN_SYNTAX: &[Rule] = &[
    ("fetch first", "write LIMIT n"),
    ("fetch next", "write LIMIT n OFFSET skipped"),
    DOUBLE_COLON_CAST, ILIKE, DISTINCT_ON,
    ("extract (", "write strftime('%Y', x), with %m for the month or %d for the day"),
    ("interval '", INTERVAL), ("interval #", INTERVAL),
    ("date '", "a date is plain text here: '2024-01-31'"),
    ("separator '", "write string_agg(x, ', ')"),
];

const COMMON_ERRORS: &[Rule] = &[
    ("is never closed", CLOSE_QUOTE),
    ("misuse of window", WINDOW_IN_SUBQUERY),
    ("misuse of aliased window", WINDOW_IN_SUBQUERY),
    ("aggregate functions are not allowed", USE_HAVING),
    ("misuse of a", USE_HAVING),
    (
        "regex parse error",
        "a pattern has no backreferences or lookaround; put \\ before a literal ( or [",
    ),
    ("same number of", SAME_COLUMN_COUNT),
    (
        "function match in the requested",
        "MATCH needs a full-text table, not a view that filters one",
    ),
];

pub struct Hints;

impl DialectHints for Hints {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn type_aliases(&self) -> TypeAliases {
        TypeAliases::new(
            &[
                ("integer", "int"),
                ("boolean", "bool"),
                ("character varying", "varchar"),
                ("character", "char"),
            ],
            &[("varchar", "text"), ("nvarchar", "text")],
        )
    }

    fn foreign_syntax(&self) -> &'static [Rule] {
        FOREIGN_SYNTAX
    }

    fn foreign_names(&self) -> &'static [Rule] {
        &[("information_schema", LISTS_TABLES), ("sqlite_master", LISTS_TABLES)]
    }

    fn special_hint(&self, _error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        array_parameter(tokens)
    }

    fn idiom(&self, idiom: Idiom) -> Option<&'static str> {
        use Idiom::*;
        Some(match idiom {
            Length => "length(x)",
            DatePart => "strftime('%Y', x), or %m or %d",
            FormatDate => "strftime('%Y-%m-%d', x)",
            TruncateDate => "date(x, 'start of month')",
            DateDifference => "julianday(a) - julianday(b)",
            AddToDate => "date(x, '+7 days')",
            JoinStrings => "group_concat(x, ', ')",
            FindText => "instr(x, part)",
            TextEnds => "substr(x, 1, n) or substr(x, -n)",
            JsonField => "x->>'key'",
            Greatest => "max(x, y) or min(x, y)",
            MatchPattern => "x REGEXP 'pattern'",
            ParseDate | SplitText | Median | Round | Random | Series => return None,
        })
    }

    fn common_errors(&self, _message: &str) -> &'static [Rule] {
        COMMON_ERRORS
    }

    fn missing_function<'a>(&self, message: &'a str) -> Option<&'a str> {
        message.strip_prefix("no such function: ")
    }

    fn missing_kind(&self, error: &Error) -> Option<MissingKind> {
        Some(match error.message.split_once(": ")?.0 {
            "no such column" => MissingKind::Column,
            "no such table" => MissingKind::Table,
            "ambiguous column name" => MissingKind::AmbiguousColumn,
            _ => return None,
        })
    }

    fn missing_path(&self, error: &Error, _tokens: &Tokens<'_>) -> Option<String> {
        let (_, name) = error.message.lines().next()?.split_once(": ")?;
        Some(name.split(" - ").next()?.replace('"', ""))
    }
}
