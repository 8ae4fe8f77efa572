//! The guard reads a statement as the server does, and refuses no honest query.

use serde_json::{Value, json};

use super::{shop, source};
use crate::support::mysql::{Server, Throwaway};

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn valid_analytical_sql_runs() {
    let server = Server::shared().with_shop().await;
    let (both, own) = include_str!("../cases/syntax.mysql.sql").split_once("-- MariaDB\n").unwrap();
    let (mariadb, mysql) = own.split_once("-- MySQL\n").unwrap();
    let own = if server.is_mariadb().await { mariadb } else { mysql };
    let app = shop(&server).await.start().await;
    app.analyst().assert_runs(&[both, own].concat()).await;
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_stored_function_needs_allow_functions_whatever_it_is_named_or_declares() {
    let server = Server::shared();
    let function = |name| {
        format!("CREATE FUNCTION `{name}`(n int) RETURNS int DETERMINISTIC NO SQL RETURN 7;")
    };
    let database =
        server.create_database(&["with_tax", "pure", "sum", "nvl"].map(function).concat()).await;
    let app =
        source(&server, &database, &[&format!("EXECUTE ON {database}.*")]).await.start().await;
    assert_eq!(app.analyst().query("SELECT With_Tax(1)").await.rows(), json!([["7"]]));
    for call in ["pure(1)", "`PURE` (1)", "`sum`(1)", "nvl(1)", &format!("{database}.pure(1)")] {
        let error = app.analyst().query(&format!("SELECT {call}")).await.error("not_read_only");
        assert!(error.hint.unwrap().contains("allow_functions"), "{call}");
    }
}

/// Each piece can open or close a quote, a comment or an escape, or only look as if it did.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "'", "'", "\"", "\"", "`", "\\", "\\\\", "''", "/*", "*/", "/*!", "/*M!", "/*!99999", "/*+", "/**/",
    "--", "-- ", "--\t", "--\u{1}", "--\u{7F}", "--\u{A0}", "#", "\n", "\n", "\r", "\u{B}", " ", "\u{2028}",
    "縗\\", "N'", "x'", "_gbk'", "@'", "@`", "@", "$$", ".", "1.", "1e1", "1.e", ",1", "+", ";",
];
/// What may hide the call, and what ends it.
#[rustfmt::skip]
const COVERS: &[(&str, &str)] =
    &[("", ""), (",'", "'"), (",\"", "\""), (" `", "`"), ("/*", "*/"), (" -- ", "\n"), ("#", "\n")];

/// The canary raises an error when it runs, so the server itself tells where the call is real.
async fn no_call_is_hidden_from_the_guard(server: &Server, seed: u64) {
    let database = server
        .create_database(
            "CREATE FUNCTION canary() RETURNS int DETERMINISTIC
             BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'it ran'; RETURN 1; END",
        )
        .await;
    let setup = source(server, &database, &[&format!("EXECUTE ON {database}.*")]).await;
    let engine = setup.past_the_guard("shop", "analyst");
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut called, mut harmless) = (0, 0);
    let rounds = std::env::var("DQ_TEST_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let (open, close) = *random.choice(COVERS).unwrap();
        let (early, late) = if random.bool() { (close, "#") } else { ("", "") };
        let mut noise = |most| -> String {
            (0..random.usize(..=most)).map(|_| *random.choice(PIECES).unwrap()).collect()
        };
        let (before, after) = (noise(2), noise(1));
        let sql = format!("SELECT 1{open}{before}{early},canary(){late}{after}{close}");
        let (verdict, outcome) = (engine.vet(&sql).await, engine.run(&sql).await);
        match outcome {
            Err(error) if error.message == "it ran" => {
                called += 1;
                assert!(verdict.is_err(), "the guard missed the call in {sql:?}");
            }
            Ok(_)
                if !["/*!", "/*M!", "/*+", "\u{A0}", "\u{2028}"]
                    .iter()
                    .any(|it| sql.contains(it)) =>
            {
                harmless += 1;
                assert!(verdict.is_ok(), "the guard refused {sql:?}: {verdict:?}");
            }
            _ => {}
        }
    }
    assert!(called > rounds / 10 && harmless > rounds / 5, "{called} calls, {harmless} harmless");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn generated_quotes_comments_and_escapes_hide_no_call() {
    no_call_is_hidden_from_the_guard(&Server::shared(), 1).await;
}

#[tokio::test]
#[ignore = "needs MariaDB's server programs"]
async fn the_servers_own_modes_and_character_set_change_nothing() {
    let throwaway = Throwaway::start(&[
        "--sql-mode=ANSI,ANSI_QUOTES,NO_BACKSLASH_ESCAPES",
        "--character-set-server=gbk",
        "--loose-skip-character-set-client-handshake",
        "--init-connect=SET NAMES gbk",
        "--transaction-isolation=SERIALIZABLE",
    ]);
    let server = throwaway.server().with_shop().await;
    server.execute("SET GLOBAL sql_select_limit = 1 /*M! , GLOBAL sql_mode = CONCAT(@@GLOBAL.sql_mode, ',ORACLE,EMPTY_STRING_IS_NULL') */").await;
    let app = shop(&server).await.start().await;
    for line in include_str!("../cases/mysql.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let reply = app.analyst().query(case["sql"].as_str().unwrap()).await;
        let status = if case["expect"] == "run" { 200 } else { 403 };
        assert_eq!(reply.status, status, "{line}: {}", reply.text);
    }
    let texts = r#"SELECT "name", '縗\', sleep(0) -- ', '' FROM customers WHERE id < 3"#;
    let row = json!(["name", "縗', sleep(0) -- ", ""]);
    assert_eq!(app.analyst().query(texts).await.rows(), json!([row, row]));
    no_call_is_hidden_from_the_guard(&server, 2).await;
}
