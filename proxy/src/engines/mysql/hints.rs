//! The dialect and error messages of MySQL and MariaDB, for hints.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::TypeAliases;

use crate::hints::common_errors::*;
use crate::hints::foreign_syntax::{
    BRACKETS, DISTINCT_ON, DOUBLE_COLON_CAST, ILIKE, LISTS_TABLES, array_parameter,
};
use crate::hints::{DialectHints, Idiom, MissingKind, Rule, Tokens};

const NO_FULL_JOIN: &str = "there is no FULL JOIN: write a LEFT JOIN, UNION, and a RIGHT JOIN";
const INTERVAL: &str = "write INTERVAL 7 DAY, without quotes";
const CASTS: &str = "CAST takes CHAR, SIGNED, DECIMAL(10,2), DOUBLE, DATE or DATETIME";
const BACKTICKS: &str =
    "\"double quotes\" make text here; a name that needs quotes takes `backticks`";
const JSON_PATH: &str = "write json_value(x, '$.key') or json_extract(x, '$.key')";

#[rustfmt::skip]
const FOREIGN_SYNTAX: &[Rule] = &[
    ("select [", BRACKETS), ("from [", BRACKETS), (", [ @", BRACKETS), (". [", BRACKETS),
    DOUBLE_COLON_CAST, ILIKE, DISTINCT_ON,
    ("full join", NO_FULL_JOIN), ("full outer", NO_FULL_JOIN),
    ("nulls first", "NULLs sort first when ascending; otherwise, ORDER BY x IS NOT NULL, x"),
    ("nulls last", "write ORDER BY x IS NULL, x"),
    (") filter (", "there is no FILTER: write count(CASE WHEN c THEN 1 END)"),
    ("distinct from", "x <=> y is true if they are equal or both NULL"),
    ("- interval '", INTERVAL), ("+ interval '", INTERVAL),
    ("as text )", CASTS), ("as varchar", CASTS), ("as int )", CASTS), ("as integer )", CASTS),
    ("as bigint )", CASTS), ("as numeric", CASTS), ("as timestamp )", CASTS),
    ("from \"", BACKTICKS), ("join \"", BACKTICKS),
    ("- > '", JSON_PATH), ("- > > '", JSON_PATH),
];

#[rustfmt::skip]
const COMMON_ERRORS: &[Rule] = &[
    ("is never closed", CLOSE_QUOTE),
    ("isn't in group by", ADD_TO_GROUP_BY), ("not in group by", ADD_TO_GROUP_BY),
    ("window functions are not allowed", WINDOW_IN_SUBQUERY),
    ("invalid use of group function", USE_HAVING),
    ("returns more than 1 row", ONE_ROW_SUBQUERY),
    ("different number of columns", SAME_COLUMN_COUNT),
    ("derived table must have its own alias", "name the subquery: FROM (…) AS t"),
    ("'limit & in/all/any/some subquery'", "wrap it once more: IN (SELECT * FROM (… LIMIT n) AS t)"),
    ("illegal mix of collations", "write the column as CONVERT(x USING utf8mb4) COLLATE utf8mb4_general_ci"),
];

pub struct Hints;

impl DialectHints for Hints {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn type_aliases(&self) -> TypeAliases {
        TypeAliases::new(
            &[],
            &[
                ("varchar", "text"),
                ("tinytext", "text"),
                ("mediumtext", "text"),
                ("longtext", "text"),
            ],
        )
    }

    fn has_hash_comments(&self) -> bool {
        true
    }

    fn foreign_syntax(&self) -> &'static [Rule] {
        FOREIGN_SYNTAX
    }

    fn foreign_names(&self) -> &'static [Rule] {
        &[("sqlite_master", LISTS_TABLES)]
    }

    /// MariaDB reads `$1` as a name and MySQL as a quote, so the error can be of any kind.
    fn special_hint(&self, _error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        let numbered = || tokens.has("$ #").then(|| "placeholders are ?, not $1".into());
        array_parameter(tokens).or_else(numbered)
    }

    /// MariaDB reports a subquery without a name as a syntax error at whatever follows it.
    fn syntax_hint(&self, error: &Error, tokens: &Tokens<'_>) -> Option<String> {
        let has_subquery = tokens.has("from ( select") || tokens.has("join ( select");
        (has_subquery && tokens.before(error.position?).last()?.is(")"))
            .then(|| "if a subquery in FROM ends here, name it: FROM (…) AS t".into())
    }

    fn idiom(&self, idiom: Idiom) -> Option<&'static str> {
        use Idiom::*;
        Some(match idiom {
            Length => "char_length(x)",
            DatePart => "extract(year FROM x)",
            FormatDate => "date_format(x, '%Y-%m-%d')",
            TruncateDate => "date_format(x, '%Y-%m-01')",
            DateDifference => "datediff(a, b)",
            AddToDate => "x + INTERVAL 7 DAY",
            ParseDate => "str_to_date(x, '%Y-%m-%d') or from_unixtime(x)",
            JoinStrings => "group_concat(x SEPARATOR ', ')",
            FindText => "instr(x, part)",
            SplitText => "substring_index(substring_index(x, ',', n), ',', -1)",
            MatchPattern => "x REGEXP 'pattern'",
            JsonField => "json_value(x, '$.key')",
            Random => "rand()",
            Series => "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 9)",
            TextEnds | Greatest | Median | Round => return None,
        })
    }

    fn common_errors(&self, _message: &str) -> &'static [Rule] {
        COMMON_ERRORS
    }

    fn missing_function<'a>(&self, message: &'a str) -> Option<&'a str> {
        Some(message.strip_prefix("function ")?.split_once(" does not exist")?.0)
    }

    fn missing_kind(&self, error: &Error) -> Option<MissingKind> {
        Some(match error.sqlstate.as_deref()? {
            "42S22" => MissingKind::Column,
            "42S02" => MissingKind::Table,
            "23000" if error.message.ends_with("is ambiguous") => MissingKind::AmbiguousColumn,
            _ => return None,
        })
    }

    fn missing_path(&self, error: &Error, _tokens: &Tokens<'_>) -> Option<String> {
        error.message.lines().next()?.split('\'').nth(1).map(str::to_owned)
    }

    /// The server denies a table that does not exist, unless the account may read its whole database.
    fn denied_table(&self, error: &Error) -> Option<String> {
        let (_, path) = error.message.split_once(" for table ")?;
        Some(path.rsplit('.').next()?.trim_matches(['\'', '`']).to_owned())
    }
}
