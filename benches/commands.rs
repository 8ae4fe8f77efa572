//! The `dq` command against `psql` and release 0.1.0: a large export, and one small query.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::accounts::{Accounts, ROWS};
use crate::first_release;
use crate::measure::{median, peak_mib, weighed};

const EXPORT_ROUNDS: usize = 11;
const CALL_ROUNDS: usize = 200;
const ALL: &str = "SELECT * FROM accounts";

pub async fn export(accounts: &Accounts) {
    let app = accounts.setup().start().await;
    let old = first_release::start(accounts.setup()).await;
    let [ours, theirs] = ["dq.csv", "psql.csv"].map(|name| app.path(name));
    let arguments = ["query", ALL, "--out", "dq.csv"];
    let dq = || app.analyst().dq_command(&arguments);
    let old_dq = || first_release::dq(&old.analyst(), &arguments);
    let psql = || psql(accounts, &format!("\\copy ({ALL}) TO '{}' CSV HEADER", theirs.display()));
    let [dq, old_dq, psql] =
        side_by_side(EXPORT_ROUNDS, [&|| synced(dq()), &|| synced(old_dq()), &|| synced(psql())]);
    assert!(fs::read(&ours).unwrap() == fs::read(&theirs).unwrap(), "the files differ");
    println!("\n{:44} {:>10} {:>10}", "export of a million rows", "seconds", "of psql");
    println!("{:44} {psql:10.3}", "psql \\copy");
    for (name, seconds) in [("0.1.0", old_dq), ("dq query --out", dq)] {
        println!("{name:44} {seconds:10.3} {:9.2}x", seconds / psql);
    }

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
    let old = first_release::start(accounts.setup()).await;
    let (analyst, old_analyst) = (app.analyst(), old.analyst());
    let dq = || analyst.dq_command(&["query", "SELECT 1"]);
    let old_dq = || first_release::dq(&old_analyst, &["query", "SELECT 1"]);
    let psql = || psql(accounts, "SELECT 1");
    // Each release follows a `psql`, so that neither finds the caches warmed by the other.
    let [dq, psql, old_dq, _] = side_by_side(CALL_ROUNDS, [&dq, &psql, &old_dq, &psql]);
    println!("\n{:44} {:>10} {:>10}", "one SELECT 1", "ms", "of psql");
    println!("{:44} {:10.2}", "psql -c", psql * 1000.0);
    for (name, seconds) in [("0.1.0", old_dq), ("dq query", dq)] {
        println!("{name:44} {:10.2} {:9.2}x", seconds * 1000.0, seconds / psql);
    }
}

/// `psql` ends before its file is on disk, and the next contender would have to wait for that.
fn synced(next: Command) -> Command {
    rustix::fs::sync();
    next
}

fn psql(accounts: &Accounts, line: &str) -> Command {
    let mut psql = accounts.client("psql");
    psql.args(["--no-psqlrc", "-c", line]);
    psql
}

/// The median seconds of each, run in turn.
pub fn side_by_side<const N: usize>(
    rounds: usize,
    commands: [&dyn Fn() -> Command; N],
) -> [f64; N] {
    let seconds = |mut command: Command| {
        let start = Instant::now();
        assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
        start.elapsed().as_secs_f64()
    };
    let rounds: Vec<_> = (0..rounds).map(|_| commands.map(|command| seconds(command()))).collect();
    std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()))
}
