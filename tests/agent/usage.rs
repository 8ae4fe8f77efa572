//! Help, and mistakes on the command line. None of this needs a service.

use std::process::Stdio;

use super::transcript::assert_transcript;
use crate::support::shell::{Running, Shell};

pub const HELP_PAGES: [&str; 5] =
    ["dq --help", "dq query --help", "dq schema --help", "dq explain --help", "dq whoami --help"];

#[tokio::test]
async fn help_works_offline() {
    assert_transcript("help", &Shell::new().transcript(&HELP_PAGES).await);
}

#[tokio::test]
async fn help_is_short_and_teaches_nothing_of_the_other_programs() {
    let shell = Shell::new().with("DQ_TOKEN", "s3cret").with("DQ_URL", "http://127.0.0.1/s3cret");
    let help = shell.stdout("dq --help").await;
    assert!(help.len() <= 2000, "{} bytes", help.len());
    assert_eq!(shell.stdout("dq help").await, help);
    for page in HELP_PAGES {
        let help = shell.stdout(page).await;
        for word in ["dqctl", "dq-proxy", "mapping", "relay", "login", "audit", "s3cret"] {
            assert!(!help.contains(word), "{page} mentions {word}");
        }
    }
}

#[tokio::test]
async fn a_mistake_on_the_command_line_says_what_to_do() {
    let transcript = Shell::new()
        .transcript(&[
            "dq",
            "dq tables",
            "dq 'SELECT customer_id, sum(total) FROM orders GROUP BY 1'",
            "dq query",
            "dq query '  '",
            "dq query SELECT 1",
            "dq query 'SELECT 1' --file q.sql",
            "dq query --file missing.sql",
            "dq query --limt 5 'SELECT 1'",
            "dq query --json 'SELECT 1'",
            "dq query 'SELECT 1' --limit 0",
            "dq query 'SELECT 1' --limit -1",
            "dq query 'SELECT 1' --limit",
            "dq query 'SELECT 1' --format yaml",
            "dq query 'SELECT 1' --timeout soon",
            "dq query 'SELECT 1' --out report.xlsx",
            "dq query 'SELECT 1' --out report.txt --format table",
            "dq query 'SELECT 1' --out missing/report.csv",
            "dq query 'SELECT 1' --out .",
            "dq query --file /dev/zero",
            r"printf 'SELECT\n\351' | dq query -",
            "dq query 'SELECT 1'",
            "DQ_URL=dq.example.com dq whoami",
            "DQ_URL=unix:dq.sock DQ_TOKEN_FILE=missing dq whoami",
        ])
        .await;
    assert_transcript("usage_mistakes", &transcript);
}

#[tokio::test]
async fn with_no_sql_it_does_not_wait_on_an_open_pipe_or_a_terminal() {
    let shell = Shell::new();
    let mut running = Running::new(shell.command("dq query").stdin(Stdio::piped()));
    let _left_open = running.child.stdin.take();
    let ran = running.finish().await;
    assert_eq!(ran.status, 2);
    assert!(ran.stderr.starts_with("error[bad_request]: no SQL was given"), "{ran:?}");
    assert_eq!(shell.on_terminal("dq query").await, ran.stderr);
}
