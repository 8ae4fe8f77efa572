//! Output never floods the window, and no cut goes unannounced.

use super::shop::{Shop, numbers};
use super::transcript::{assert_transcript, entry};

const BUDGET: usize = 16 << 10;

#[tokio::test]
async fn rows_stop_at_a_hundred_unless_more_are_asked_for() {
    for shop in Shop::on_each_engine("", "limits = { max_rows = 2000 }").await {
        let count = |rows, options| {
            format!("dq query '{}' {options} | wc -l | tr -d ' '", numbers(rows, "n"))
        };
        let scripts = [
            count(100, ""),
            count(101, ""),
            count(101, "--full"),
            count(1500, "--limit 1500"),
            count(1500, "--limit 1200"),
            count(3000, "--limit 3000"),
            "dq query 'SELECT id, name FROM customers WHERE id < 0'".into(),
        ];
        assert_transcript("row_caps", &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn cells_are_shortened_only_when_the_result_is_over_the_budget() {
    let shop = Shop::on_postgres("", "").await;
    let whole = shop.shell.stdout("dq query \"SELECT repeat('x', 16381) AS a\"").await;
    assert_eq!(whole, format!("a\n{}\n", "x".repeat(BUDGET - 3)));
    let full = shop.shell.stdout("dq query \"SELECT repeat('é', 50000) AS a\" --full").await;
    assert_eq!(full.len(), 100_003);

    let scripts = [
        "dq query \"SELECT repeat('x', 16382) AS a\"",
        "dq query \"SELECT 1 AS id, repeat('é', 2500000) AS body, 'kept' AS after\"",
        "dq query \"SELECT n, repeat('語', 999) AS body FROM generate_series(1, 500) n\"",
        "dq query \"SELECT repeat('a', 90) a, repeat('b', 90) b FROM generate_series(1, 100)\"",
        "dq query \"SELECT n, repeat(chr(27), 9000) FROM generate_series(1, 3) n\" --format table",
    ];
    let mut transcript = String::new();
    for script in scripts {
        let ran = shop.shell.run(script).await;
        assert!(ran.stdout.len() + ran.stderr.len() <= BUDGET, "{script}");
        transcript += &entry(script, &ran);
    }
    assert_transcript("byte_budget", &transcript);
}

#[tokio::test]
async fn json_is_refused_rather_than_cut() {
    for shop in Shop::on_each_engine("", "limits = { max_rows = 200 }").await {
        let long = format!("'{}' AS body", "x".repeat(200));
        shop.shell.write("many.sql", numbers(300, "n"));
        shop.shell.write("long.sql", numbers(100, &long));
        let scripts = [
            "dq query -f many.sql --format json",
            "dq query -f many.sql --format jsonl --limit 2",
            "dq query -f many.sql --format jsonl --limit 300",
            "dq query -f long.sql --format jsonl",
            "dq query -f long.sql --format json --full",
        ];
        assert_transcript("json_bounds", &shop.shell.transcript(&scripts).await);
    }
}
