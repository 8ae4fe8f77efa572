//! An export from Trino, against Trino's own Python client.

use std::fs;

use crate::commands::side_by_side;
use crate::measure::peak_mib;
use crate::support::trino::{PASSWORD, Server};
use crate::support::{process, python};

const ROUNDS: usize = 5;
/// The rows are in Trino's memory, so that making them is not what is measured.
const TABLE: &str = "many2.default.orders";

pub async fn export() {
    let (server, _node) = Server::given_or_new(Some("-XX:+UseG1GC"));
    let create = format!(
        "CREATE TABLE IF NOT EXISTS {TABLE} AS
         SELECT o_orderkey, o_custkey, o_orderpriority, o_clerk, o_orderdate,
                CAST(o_totalprice AS decimal(12, 2)) AS total
         FROM tpch.sf1.orders LIMIT 1000000"
    );
    server.execute(&create).await;
    let (app, all) = (server.setup("", "lister").start().await, format!("SELECT * FROM {TABLE}"));
    let interpreter = python::with_packages("trino-client", include_str!("requirements.txt"));
    let dq = || app.analyst().dq_command(&["query", &all, "--out", "dq.csv"]);
    let client = || {
        // An inherited REQUESTS_CA_BUNDLE would replace the certificate that the script names.
        let mut command = process::command(interpreter.to_str().unwrap(), app.folder());
        command.args(["-c", include_str!("export.py"), &server.port.to_string(), PASSWORD, &all]);
        command.arg(&server.certificate).arg(app.path("python.csv"));
        command
    };
    let [ours, theirs] = side_by_side(ROUNDS, [&dq, &client]);
    server.execute(&format!("DROP TABLE {TABLE}")).await;

    let files = ["dq.csv", "python.csv"].map(|name| fs::read_to_string(app.path(name)).unwrap());
    let [mut one, mut other] = files.each_ref().map(|text| Vec::from_iter(text.lines()));
    one.sort_unstable();
    other.sort_unstable();
    assert!(one.len() == 1_000_001 && one == other, "the files differ");
    let peak = peak_mib(app.daemon.id()).unwrap_or(f64::NAN);
    println!(
        "\n{:44} {:>10} {:>10} {:>10}",
        "a million rows from Trino", "seconds", "of Python", "proxy MiB"
    );
    println!("{:44} {theirs:10.3}", "Trino's Python client");
    println!("{:44} {ours:10.3} {:9.2}x {peak:10.1}", "dq query --out", ours / theirs);
}
