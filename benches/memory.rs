//! The proxy's peak memory under requests that are meant to exhaust it, with 1 GiB of address space.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use reqwest::Method;
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::accounts::Accounts;
use crate::measure::peak_mib;
use crate::support::app::TestApp;

const ADDRESS_SPACE: u64 = 1 << 30;
const ROUNDS: usize = 3;

pub async fn run(accounts: &Accounts) {
    let rows = |count: u32, bytes: u32| {
        format!("SELECT repeat('x', {bytes}) FROM generate_series(1, {count})")
    };
    let stars = vec!["*"; 1000].join(",");
    let long_names = format!("SELECT {stars} FROM (SELECT 1 AS \"{}\")", "\u{1}".repeat(40_000));
    let long_sql = format!("SELECT 1 WHERE 1 IN ({})", vec!["(1 + 1)"; 12_000].join(","));
    let cases = [
        ("a 200 MB cell", 1, "shop", rows(1, 200_000_000)),
        ("a 60 MB error message", 1, "shop", "SELECT repeat('x', 60000000)::int".into()),
        ("a 300 MB result", 1, "shop", rows(3000, 100_000)),
        ("16 of those at once", 16, "shop", rows(3000, 100_000)),
        ("16 results of 15 MB rows at once", 16, "shop", rows(4, 15_000_000)),
        ("16 results of 3 MB rows at once", 16, "shop", rows(20, 3_000_000)),
        ("16 statements of 60,000 tokens at once", 16, "shop", long_sql),
        ("240 MB of column names from SQLite", 1, "file", long_names),
    ];
    let setup = accounts.setup().sqlite_file("file.db", "CREATE TABLE t (n)");
    let setup = setup.source("file", "sqlite:file.db");
    let setup = setup.config("roles.analyst.tables = ['*']").start().await.setup;

    println!("\n{:44} {:>10}  answers", "hostile sizes", "proxy MiB");
    for (name, callers, source, sql) in cases {
        let app = setup.serve().await;
        let limit = Rlimit { current: Some(ADDRESS_SPACE), maximum: Some(ADDRESS_SPACE) };
        prlimit(Some(app.daemon.id()), Resource::As, limit).unwrap();
        let mut answers = BTreeSet::new();
        for _ in 0..ROUNDS {
            answers.extend(join_all((0..callers).map(|at| answer(&app, at, source, &sql))).await);
        }
        assert_eq!(answer(&app, 0, source, "SELECT 1").await, "ok", "after {name}");
        println!("{name:44} {:10.1}  {answers:?}", peak_mib(app.daemon.id()).unwrap_or(f64::NAN));
    }
}

/// The error's code, or else `truncated` or `ok`.
async fn answer(app: &TestApp, caller: usize, source: &str, sql: &str) -> String {
    let groups = [format!("{source}/analyst")];
    let agent = app.actor(json!({ "sub": format!("agent-{caller}"), "groups": groups }));
    let request = agent.request(Method::POST, "/v1/query");
    let reply = request.json(&json!({ "sql": sql, "max_rows": 10_000 })).send().await.unwrap();
    let body: Value = reply.json().await.unwrap();
    let outcome = if body["truncated"] == true { "truncated" } else { "ok" };
    body["error"]["code"].as_str().unwrap_or(outcome).into()
}
