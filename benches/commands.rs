//! The `dq` command against `psql`: a large export, and one small query.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::accounts::{Accounts, ROWS};
use crate::measure::{median, peak_mib, weighed};

const EXPORT_ROUNDS: usize = 7;
const CALL_ROUNDS: usize = 200;
const ALL: &str = "SELECT * FROM accounts";

pub async fn export(accounts: &Accounts) {
    let app = accounts.setup().start().await;
    let [ours, theirs] = ["dq.csv", "psql.csv"].map(|name| app.path(name));
    let dq = |sql: &str| app.analyst().dq_command(&["query", sql, "--out", "dq.csv"]);
    let psql = || psql(accounts, &format!("\\copy ({ALL}) TO '{}' CSV HEADER", theirs.display()));
    let (dq_seconds, psql_seconds) = side_by_side(EXPORT_ROUNDS, || dq(ALL), psql);
    assert!(fs::read(&ours).unwrap() == fs::read(&theirs).unwrap(), "the files differ");
    println!("\n{:44} {:>10} {:>10}", "export of a million rows", "seconds", "of psql");
    println!("{:44} {psql_seconds:10.3}", "psql \\copy");
    println!("{:44} {dq_seconds:10.3} {:9.2}x", "dq query --out", dq_seconds / psql_seconds);

    println!("\n{:44} {:>10} {:>10} {:>10}", "export of", "seconds", "dq MiB", "proxy MiB");
    for times in [1, 10] {
        let app = app.serve().await;
        let sql = vec![ALL; times].join(" UNION ALL ");
        let dq = app.analyst().dq_command(&["query", &sql, "--out", "dq.csv"]);
        let ((time, client), proxy) = (weighed(dq).await, peak_mib(app.daemon.id()));
        let (name, proxy) = (format!("{} rows", ROWS as usize * times), proxy.unwrap_or(f64::NAN));
        println!("{name:44} {:10.3} {client:10.1} {proxy:10.1}", time.as_secs_f64());
    }
}

pub async fn call(accounts: &Accounts) {
    let app = accounts.setup().start().await;
    let analyst = app.analyst();
    let dq = || analyst.dq_command(&["query", "SELECT 1"]);
    let (dq, psql) = side_by_side(CALL_ROUNDS, dq, || psql(accounts, "SELECT 1"));
    println!("\n{:44} {:>10} {:>10}", "one SELECT 1", "ms", "of psql");
    println!("{:44} {:10.2}", "psql -c", psql * 1000.0);
    println!("{:44} {:10.2} {:9.2}x", "dq query", dq * 1000.0, dq / psql);
}

fn psql(accounts: &Accounts, line: &str) -> Command {
    let mut psql = accounts.client("psql");
    psql.args(["--no-psqlrc", "-c", line]);
    psql
}

/// The median seconds of each, run in turn.
fn side_by_side(
    rounds: usize,
    one: impl Fn() -> Command,
    other: impl Fn() -> Command,
) -> (f64, f64) {
    let seconds = |mut command: Command| {
        let start = Instant::now();
        assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
        start.elapsed().as_secs_f64()
    };
    let (ones, others) = (0..rounds).map(|_| (seconds(one()), seconds(other()))).unzip();
    (median(ones), median(others))
}
