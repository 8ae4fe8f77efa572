//! The guard, compared with the real server.

use fastrand::Rng;
use serde_json::json;

use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database};

#[tokio::test]
async fn valid_queries_of_every_form_run() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    app.analyst().assert_runs(include_str!("../cases/syntax.postgres.sql")).await;
}

#[tokio::test]
async fn a_function_is_checked_from_the_moment_it_exists() {
    let database = Database::shop().await;
    let setup = Setup::new().source("shop", &database.url());
    let app =
        setup.config("allow_functions = ['shop.allowed']").role("shop", ANALYST).start().await;
    let analyst = app.analyst();
    analyst.query("SELECT shop.fresh()").await.error("query_error");
    for (name, label) in [("fresh", "VOLATILE"), ("allowed", "VOLATILE"), ("steady", "STABLE")] {
        let body = "RETURNS int LANGUAGE sql AS 'SELECT 1'";
        database.execute(&format!("CREATE FUNCTION shop.{name}() {body} {label}")).await;
    }
    let hint = analyst.query("SELECT shop.fresh()").await.error("not_read_only").hint.unwrap();
    assert!(hint.contains("STABLE") && hint.contains("allow_functions"), "{hint}");
    let allowed = analyst.query("SELECT shop.allowed(), shop.steady()").await;
    assert_eq!(allowed.rows(), json!([["1", "1"]]));
}

const SEED: u64 = 1;
const STATEMENTS: usize = 1_000;
/// A volatile function that shows that it ran, by this SQLSTATE.
const TRAP_RAN: &str = "DQ001";
const TRAP: &str = "CREATE FUNCTION trap(int) RETURNS int LANGUAGE plpgsql
    AS $$ BEGIN RAISE SQLSTATE 'DQ001'; END $$";

#[rustfmt::skip]
const NOISE: &[&str] = &[
    "'", "''", "\\", "\\'", "\\\\", "\"", "$$", "$a$", "$é$", "$", "--", "/*", "*/", "\n", "\r", "\x0c",
    "\u{a0}", "\u{2028}", "E'", "U&'", "'\n'", "'--\n'", ";", ",", "(", ")", " ", "a",
];
#[rustfmt::skip]
const VALUES: &[(&str, &str)] = &[
    ("'", "'"), ("E'", "'"), ("e'a'\n'", "'"), ("'a' --\n'", "'"), ("U&'", "'"), ("N'", "'"),
    ("U&'", "' UESCAPE '!'"), ("$$", "$$"), ("$a$", "$a$"), ("$é$", "$é$"), ("text'", "'"),
    ("1 AS \"a", "\""), ("1 AS U&\"a", "\""), ("1 AS a", ""), ("7 %/*", "*/ 4"), ("7 >--", "\n4"),
];
const GAPS: &[(&str, &str)] = &[("/*", "*/"), ("/*/*", "*/*/"), ("--", "\n"), ("--", "\r")];
#[rustfmt::skip]
const CALLS: &[&[&str]] = &[
    &["TRAP", "(0)"], &["public", ".", "\"trap\"", "(0)"], &["(0)", ".", "trap"],
    &["U&\"tr\\0061p\"", "(0)"], &["u&\"tr!0061p\"", " UESCAPE ", "'!'", "(0)"],
    &["U&\"tr!0061p\"", " UESCAPE ", "E'!'", "(0)"], &["(SELECT n.", "trap FROM abs(0) n)"],
];

fn noise(random: &mut Rng) -> String {
    (0..random.usize(..3)).map(|_| *random.choice(NOISE).unwrap()).collect()
}

/// A call that follows a quote, or that is inside it unless the noise ends it early.
fn statement(random: &mut Rng) -> String {
    let mut call = String::new();
    for part in *random.choice(CALLS).unwrap() {
        if random.u8(..5) == 0 {
            let (open, close) = random.choice(GAPS).unwrap();
            call += &format!("{open}{}{close}", noise(random));
        }
        call += part;
    }
    let ((open, close), inner, tail) =
        (random.choice(VALUES).unwrap(), noise(random), noise(random));
    let early = if random.bool() { close } else { "" };
    format!("SELECT {open}{inner}{early}, {call} --{tail}{close}")
}

#[tokio::test]
async fn the_server_never_runs_a_hidden_call_in_a_statement_that_the_guard_accepted() {
    let database = Database::shop().await;
    database.execute(TRAP).await;
    super::values::set_awkward_defaults(&database).await;
    let setup = Setup::new().postgres_shop(&database);
    let engine = setup.past_the_guard("shop", "analyst");
    let mut random = Rng::with_seed(SEED);
    let (mut trapped, mut harmless) = (0, 0);
    for sql in (0..STATEMENTS).map(|_| statement(&mut random)) {
        let verdict = engine.vet(&sql).await;
        match engine.run(&sql).await {
            Err(error) if error.sqlstate.as_deref() == Some(TRAP_RAN) => {
                assert!(verdict.is_err(), "the guard accepted {sql:?}");
                trapped += 1;
            }
            Ok(_) => harmless += usize::from(verdict.is_ok()),
            Err(_) => {}
        }
    }
    // Otherwise the statements, or a guard that refuses everything, would prove nothing.
    assert!(trapped > STATEMENTS / 4 && harmless > STATEMENTS / 10, "{trapped} and {harmless}");
}
