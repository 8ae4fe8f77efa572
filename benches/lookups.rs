//! Lookups by key from many clients at once, against `pgbench` and release 0.1.0.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::accounts::{Accounts, ROWS};
use crate::first_release;
use crate::measure::mean;
use crate::support::app::{Setup, TestApp};
use crate::support::process;
use crate::support::signer::Signer;
use crate::support::store::Store;

const CLIENTS: usize = 16;
/// A shared machine's pace changes within seconds, so the rounds are short and many.
const ROUNDS: usize = 20;
const ROUND: Duration = Duration::from_secs(1);
/// A proxy has stood idle during the others' turns, so it runs for this long before it is timed.
const WARM_UP: Duration = Duration::from_millis(200);
const LOOKUP: &str = "SELECT * FROM accounts WHERE id =";

static SIGNER: LazyLock<Signer> = LazyLock::new(|| Signer::rs256("rsa"));

pub async fn on_each_store(accounts: &Accounts) {
    let on_postgres =
        async || setup(accounts).store(Store::Postgres(accounts.another_database().await.into()));
    let proxies = [
        ("0.1.0, SQLite store", first_release::start(setup(accounts)).await),
        ("dq, SQLite store", setup(accounts).start().await),
        ("0.1.0, PostgreSQL store", first_release::start(on_postgres().await).await),
        ("dq, PostgreSQL store", on_postgres().await.start().await),
    ];
    let [old_sqlite, sqlite, old_postgres, postgres] = compare(accounts, proxies).await;
    println!("{:44} {:9.2}x", "dq against 0.1.0, SQLite store", sqlite / old_sqlite);
    println!("{:44} {:9.2}x", "dq against 0.1.0, PostgreSQL store", postgres / old_postgres);
}

pub async fn at_scale(accounts: &Accounts) {
    let proxies = [
        ("dq, a new SQLite store", setup(accounts).start().await),
        ("dq, a million queries logged", with_long_log(setup(accounts)).await),
        ("dq, 10,000 mappings", with_many_mappings(setup(accounts)).await),
    ];
    compare(accounts, proxies).await;
}

pub async fn among_many_tables(few: &Accounts, many: &Accounts) {
    many.add_tables(50_000).await;
    let proxies = [
        ("dq, one table in the source", setup(few).start().await),
        ("dq, 50,000 tables in the source", setup(many).start().await),
    ];
    compare(few, proxies).await;
}

fn setup(accounts: &Accounts) -> Setup {
    let setup = accounts.setup();
    setup.write("test.jwks", json!({ "keys": [setup.signer.jwk(), SIGNER.jwk()] }).to_string());
    setup
}

/// Prints and returns the mean rate of each proxy.
async fn compare<const N: usize>(accounts: &Accounts, proxies: [(&str, TestApp); N]) -> [f64; N] {
    // Each round takes every contender in turn, so that a machine's changing pace falls on all.
    let (mut baseline, mut rates) = (Vec::new(), proxies.each_ref().map(|_| Vec::new()));
    for _ in 0..ROUNDS {
        baseline.push(pgbench(accounts).await);
        for ((_, app), rates) in proxies.iter().zip(&mut rates) {
            rates.push(rate(app).await);
        }
    }
    println!("\n{:44} {:>10} {:>10}", "lookups by key, 16 clients", "a second", "of pgbench");
    let (baseline, rates) = (mean(baseline), rates.map(mean));
    println!("{:44} {baseline:10.0}", "pgbench");
    for ((name, _), rate) in proxies.iter().zip(rates) {
        println!("{name:44} {rate:10.0} {:9.1}%", 100.0 * rate / baseline);
    }
    rates
}

async fn with_long_log(setup: Setup) -> TestApp {
    let setup = setup.start().await.setup;
    let start = Timestamp::now() - SignedDuration::from_hours(300);
    setup.fill_log(0..1_000_000, start, SignedDuration::from_secs(1)).await;
    setup.serve().await
}

async fn with_many_mappings(setup: Setup) -> TestApp {
    let app = setup.start().await;
    let groups = (1..10_000).map(|at| format!("team-{at}")).chain(["shop/analyst".into()]);
    let mapping =
        |group| json!({ "issuer": "test", "group": group, "source": "shop", "role": "analyst" });
    app.admin().set_mappings(groups.map(mapping).collect()).await.ok();
    app
}

async fn pgbench(accounts: &Accounts) -> f64 {
    let script =
        format!("\\set id random(1, {ROWS})\nBEGIN READ ONLY;\n{LOOKUP} :id;\nROLLBACK;\n");
    let options =
        format!("--no-vacuum --file=- --jobs=2 --client={CLIENTS} --time={}", ROUND.as_secs());
    let mut pgbench = accounts.client("pgbench");
    pgbench.args(options.split(' '));
    let report = process::run_with_input(pgbench, script).await.ok();
    report.split_once("tps = ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

async fn rate(app: &TestApp) -> f64 {
    let token = |at| {
        SIGNER
            .sign(&app.claims(json!({ "sub": format!("agent-{at}"), "groups": ["shop/analyst"] })))
    };
    let tokens: Vec<_> = (0..CLIENTS).map(token).collect();
    let rate_over = async |time: Duration| {
        let start = Instant::now();
        let clients = tokens.iter().map(|token| look_up(app, token, start + time));
        f64::from(join_all(clients).await.into_iter().sum::<u32>()) / start.elapsed().as_secs_f64()
    };
    rate_over(WARM_UP).await;
    rate_over(ROUND).await
}

/// It writes HTTP by hand, to take as little of the machine as `pgbench` does.
async fn look_up(app: &TestApp, token: &str, end: Instant) -> u32 {
    let mut stream = TcpStream::connect(app.url.trim_start_matches("http://")).await.unwrap();
    let (mut done, mut reply) = (0, Vec::with_capacity(4096));
    while Instant::now() < end {
        let id = fastrand::u32(1..=ROWS);
        let body = format!(r#"{{"sql":"{LOOKUP} $1","params":["{id}"]}}"#);
        let request = format!(
            "POST /v1/query HTTP/1.1\r\nhost: dq\r\nauthorization: Bearer {token}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        reply.clear();
        while !reply.ends_with(b"}") {
            assert_ne!(stream.read_buf(&mut reply).await.unwrap(), 0);
        }
        let text = str::from_utf8(&reply).unwrap();
        assert!(text.contains(&format!(r#""rows":[["{id}","Customer {id}","#)), "{text}");
        done += 1;
    }
    done
}
