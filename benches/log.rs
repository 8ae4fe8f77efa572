//! An auditor's work on a long log, on both kinds of store.
//!
//! `DQ_BENCH_QUERIES` sets its length, a million by default. `DQ_BENCH_STORE` names one kind.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::measure::{Times, peak_mib, timed, weighed};
use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};
use crate::support::signer::now;
use crate::support::store::Store;

const SPAN: SignedDuration = SignedDuration::from_hours(90 * 24);
const TRIES: usize = 5;
const IDLE_QUERIES: usize = 300;

/// Common values, rare ones, ones that no query has, and some together. See `support::past`.
const FILTERS: &[&str] = &[
    "",
    "subject=user-5",
    "subject=nobody",
    "email=USER-5@example.com",
    "source=shop",
    "source=none",
    "role=hr_reader",
    "table=ORDERS",
    "table=hr.salaries",
    "table=none",
    "column=orders.total",
    "column=orders.a7",
    "column=orders.none",
    "column=customers.name",
    "column=customers.email",
    "column=shop.customers.email",
    "column=salaries.salary&oldest_first=true",
    "error=timeout",
    "error=too_large",
    "kind=export",
    "issuer=test",
    "issuer=none",
    "outcome=ok",
    "outcome=refused",
    "outcome=unknown",
    "outcome=running",
    "outcome=cancelled",
    "session=run-3",
    "since=7d",
    "until=80d",
    "table=salaries&since=7d",
    "subject=user-5&table=salaries",
    "outcome=refused&table=orders&until=30d",
    "role=hr_reader&outcome=ok",
    "outcome=refused&subject=nobody",
    "role=hr_reader&table=orders",
    "table=customers&outcome=refused",
];

const LONG_READS: &[&[&str]] = &[
    &["verify"],
    &["export"],
    &["export", "--format", "csv"],
    &["export", "--format", "ocsf", "--after", "0"],
    &["summary"],
    &["summary", "--since", "7d"],
    &["summary", "--since", "7d", "--table", "salaries"],
    &["callers"],
    &["list", "--search", "no such text"],
];

pub async fn run() {
    let queries = std::env::var("DQ_BENCH_QUERIES").map_or(1_000_000, |text| text.parse().unwrap());
    let is_wanted = |kind: &str| std::env::var("DQ_BENCH_STORE").ok().is_none_or(|it| it == kind);
    if is_wanted("sqlite") {
        on(Store::Sqlite, queries).await;
    }
    if is_wanted("postgres") {
        on(Store::postgres().await, queries).await;
    }
}

async fn on(store: Store, queries: u64) {
    let kind = store.pick("SQLite", "PostgreSQL");
    let setup = Setup::new().sqlite_shop().store(store).start().await.setup;
    let start = Timestamp::from_second(now()).unwrap() - SPAN - SignedDuration::from_mins(1);
    let step = SignedDuration::from_micros(
        i64::try_from(SPAN.as_micros()).unwrap() / queries.cast_signed(),
    );
    for numbers in [0..queries / 10, queries / 10..queries] {
        println!("\n## {kind}, {} logged queries", numbers.end);
        setup.fill_log(numbers.clone(), start, step).await;
        // What autovacuum would have done while a real log grew.
        setup.on_store(setup.store.pick("", "VACUUM ANALYZE")).await;
        if numbers.end == queries {
            first_pages(&setup.serve().await).await;
        }
        long_reads(&setup).await;
    }
    queries_beside_a_read(&setup.serve().await).await;
}

async fn first_pages(app: &TestApp) {
    println!("\n{:62} {:>6} {:>10} {:>10}", "first page", "found", "median ms", "worst ms");
    let pages = FILTERS.iter().map(|filter| format!("queries?{filter}"));
    for route in
        pages.chain(["timeline?step=hour&since=24h".into(), "timeline?step=day&since=30d".into()])
    {
        let (auditor, mut times, mut found) = (app.auditor(), Vec::new(), 0);
        for _ in 0..TRIES {
            let (reply, time) = timed(auditor.get(&format!("/v1/audit/{route}"))).await;
            let page = reply.ok();
            found = page.get("queries").unwrap_or(&page).as_array().unwrap().len();
            times.push(time);
        }
        let times = Times::new(times);
        println!(
            "{route:62} {found:6} {:10.1} {:10.1}",
            times.percentile(50),
            times.percentile(100)
        );
    }
}

/// Each on a proxy of its own, so that the peak is that of this read.
async fn long_reads(setup: &Setup) {
    println!("\n{:44} {:>8} {:>10} {:>10}", "dqctl audit", "seconds", "dqctl MiB", "proxy MiB");
    for words in LONG_READS {
        let app = setup.serve().await;
        let (time, client) = weighed(audit_command(&app, words)).await;
        let proxy = peak_mib(app.daemon.id()).unwrap_or(f64::NAN);
        println!("{:44} {:8.2} {client:10.1} {proxy:10.1}", words.join(" "), time.as_secs_f64());
    }
}

async fn queries_beside_a_read(app: &TestApp) {
    println!(
        "\n{:44} {:>8} {:>10} {:>10}",
        "one caller's queries, in ms", "median", "99th", "worst"
    );
    let print = |name: &str, times: Times| {
        let [median, high, worst] = [50, 99, 100].map(|percent| times.percentile(percent));
        println!("{name:44} {median:8.1} {high:10.1} {worst:10.1}");
    };
    let analyst = app.analyst();
    latencies(&analyst, |made| made < 10).await;
    print("alone", latencies(&analyst, |made| made < IDLE_QUERIES).await);
    for words in [["export"], ["summary"]] {
        let is_reading = Cell::new(true);
        let read = async {
            weighed(audit_command(app, &words)).await;
            is_reading.set(false);
        };
        let (times, ()) = tokio::join!(latencies(&analyst, |_| is_reading.get()), read);
        print(&format!("during audit {}", words[0]), times);
    }
}

async fn latencies(caller: &Actor, goes_on: impl Fn(usize) -> bool) -> Times {
    let mut times = Vec::new();
    while goes_on(times.len()) {
        let (reply, time) = timed(caller.post("/v1/query", json!({ "sql": "SELECT 1" }))).await;
        reply.ok();
        times.push(time);
    }
    Times::new(times)
}

fn audit_command(app: &TestApp, words: &[&str]) -> std::process::Command {
    app.auditor().dqctl_command(&[&["audit"], words].concat())
}
