//! What holds on every engine. A new engine needs a [`Fixture`], and one line at the end of this file.

mod cases;
mod hostile;
mod last_wall;
mod lists;
mod mysql;
mod notes;
mod postgres;
mod results;
mod sqlite;
mod stopping;
mod trino;
mod values;

use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};

/// The shop of `tests/cases/schema.*.sql` on one engine, and what its SQL spells differently.
trait Fixture: Sized {
    /// As `/v1/schema` names it.
    const DIALECT: &str;
    /// The text of its `tests/cases/*.jsonl`.
    const CASES: &str;
    /// The full names of two tables that `analyst` may read, and of one that it may not.
    const CUSTOMERS: &str;
    const ORDERS: &str;
    const SALARIES: &str;
    /// The first and second placeholder of a query.
    const PLACEHOLDERS: [&str; 2];
    /// What compares a value with a list in the first or the second placeholder.
    const IN_LIST: [&str; 2] = ["IN (?)"; 2];
    /// A query of `customers` that works for many minutes before its first row.
    const ENDLESS: &str;
    /// Expressions, each with the JSON of its logical type.
    const LOGICAL_TYPES: &[(&str, &str)];

    const HAS_PRIMARY_KEYS: bool = true;
    /// Whether a query's error can overtake the thousands of rows before it.
    const ERRORS_OVERTAKE_ROWS: bool = false;

    async fn create() -> Self;

    /// Adds the source `shop` with the roles `hr_reader`, `writer` (which the database lets change
    /// every table) and, last, `analyst`.
    fn source(&self, setup: Setup) -> Setup;

    /// A query of one column, `n`, that counts from 1 to `last` in order.
    fn count_to(last: u64) -> String;

    fn literal(text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// Whether the database itself is at work on [`Self::ENDLESS`].
    async fn is_busy(&self) -> bool;
}

/// A proxy in front of one engine's shop.
struct Shop<F> {
    app: TestApp,
    analyst: Actor,
    database: F,
}

impl<F: Fixture> Shop<F> {
    async fn open() -> Self {
        Self::with_limits("").await
    }

    /// `limits` are lines of the analyst's own `limits` table.
    async fn with_limits(limits: &str) -> Self {
        let database = F::create().await;
        let limits = format!("[sources.shop.roles.analyst.limits]\n{limits}");
        let app = database.source(Setup::new()).config(&limits).start().await;
        Self { analyst: app.analyst(), app, database }
    }
}

/// Makes a module with each of the shared tests. Attributes, such as `#[ignore]`, go to every test.
macro_rules! engine {
    ($(#[$attribute:meta])* $module:ident: $fixture:ty) => {
        crate::support::fixture::tests_of! { [$(#[$attribute])*] $module: $fixture,
            cases::every_case_is_run_or_refused,
            cases::the_log_names_the_tables_of_a_query,
            cases::the_schema_shows_each_role_its_own_tables,
            cases::a_plan_passes_the_guard_and_the_log_and_runs_nothing,
            hostile::generated_sql_runs_and_hostile_sql_crashes_nothing,
            last_wall::no_write_succeeds_past_the_guard,
            lists::a_long_list_passes_the_relay_and_is_logged_whole,
            lists::the_values_of_a_list_stay_exact,
            notes::notes_and_terms_follow_the_roles_grants,
            results::parameters_are_values_and_never_sql,
            results::a_pasted_space_gives_an_error_and_never_a_wrong_answer,
            results::a_result_is_truncated_only_if_rows_were_left,
            results::an_export_gives_each_column_its_logical_type,
            results::an_export_is_whole_or_ends_in_an_error,
            stopping::a_query_stops_at_its_time_limit,
            stopping::a_query_stops_when_its_caller_leaves,
            values::each_sampled_value_finds_its_rows
        }
    };
}

engine!(#[ignore = "needs MariaDB or MySQL"] on_mysql: mysql::MySql);
engine!(on_postgres: postgres::Postgres);
engine!(on_sqlite: sqlite::Sqlite);
engine!(#[ignore = "needs Trino"] on_trino: trino::Trino);
