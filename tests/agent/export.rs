//! `--out`: the whole result or nothing.

use std::os::unix::fs::PermissionsExt;

use futures_util::TryStreamExt;
use rustix::process::Signal;

use super::shop::{Shop, numbers};
use super::transcript::assert_transcript;
use crate::support::process::eventually;
use crate::support::shell::{Running, Shell};

/// Long enough that only a fault ends it.
const ENDLESS: &str = "dq query 'SELECT generate_series(1, 9999999), md5(1::text)' --out old.csv";

#[tokio::test]
async fn an_export_prints_only_a_receipt() {
    for shop in Shop::on_each_engine("", "").await {
        shop.shell.write("many.sql", numbers(20_000, "n, n * 2 AS twice"));
        shop.shell.write("few.sql", numbers(2, "n"));
        let scripts = [
            "dq query -f many.sql --out all.csv && tail -n 1 all.csv",
            "dq query -f few.sql --out a.JSON && cat a.JSON",
            "dq query -f few.sql --out a.jsonl && cat a.jsonl",
            "dq query -f few.sql --out a.txt && cat a.txt",
            "dq query -f few.sql --out a.json --format spreadsheet && cat a.json",
            "dq query -f many.sql --out some.csv --limit 3",
            "dq query -f few.sql --out -",
            "dq query -f many.sql --out - | tail -n 1",
            "{ dq query -f many.sql --out -; echo status $? >&2; } | head -n 1",
            "mkfifo pipe; cat pipe > piped & dq query -f few.sql --out pipe; wait; cat piped; test -p pipe",
            "ln -s real.csv link.csv; dq query -f few.sql --out link.csv; cat real.csv",
        ];
        assert_transcript("export", &shop.shell.transcript(&scripts).await);
    }
}

#[tokio::test]
async fn csv_is_what_copy_writes_byte_for_byte() {
    let shop = Shop::on_postgres("", "").await;
    let texts = r#"unnest(ARRAY['', NULL, '\.', ' \. ', 'a,b', 'a"b', '"', E'a\nb', E'a\rb', E'\t',
        ' pad ', '\N', 'NULL', 'é😀', '=1', E'\\.\n', chr(27)]) AS t"#;
    let mut session = shop.database.as_ref().unwrap().connect().await;
    for sql in [
        format!(r#"SELECT t AS "\." FROM {texts}"#),
        format!(r#"SELECT t AS "a,b", t AS "c""d", t, t FROM {texts}"#),
        "SELECT *, details -> 'items', '\\x00ff'::bytea, 1e20::float8, true FROM shop.orders"
            .into(),
        "SELECT n, repeat('\"é', n) FROM generate_series(0, 1000) n".into(),
        "SELECT 1 WHERE false".into(),
        "SELECT FROM shop.orders".into(),
    ] {
        let copy = format!("COPY ({sql}) TO STDOUT CSV HEADER");
        let copied: Vec<_> =
            session.copy_out_raw(&copy).await.unwrap().try_collect().await.unwrap();
        let copied = String::from_utf8(copied.concat()).unwrap();
        shop.shell.write("q.sql", &sql);
        shop.shell.stdout("dq query -f q.sql --out q.csv").await;
        assert_eq!(shop.shell.read("q.csv"), copied, "{sql}");
        assert_eq!(
            shop.shell.stdout("dq query -f q.sql --full --limit 2000").await,
            copied,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn a_failed_export_leaves_the_old_file_and_nothing_else() {
    for shop in Shop::on_each_engine("", "limits = { max_export_rows = 30000 }").await {
        let export = |sql: String| format!("dq query '{sql}' --out old.csv");
        let overflow = "abs(CASE WHEN n < 25000 THEN n ELSE -9223372036854775807 - n / n END) AS n";
        let scripts = [
            export(numbers(30_000, overflow)),
            export(numbers(30_001, "n")),
            // To a writer, a limit on file size is a disk that fills up half way.
            format!("ulimit -f 64; {}", export(numbers(30_000, "n"))),
            export("DELETE FROM orders".into()),
            format!("dq query '{}' --out new.csv", numbers(30_001, "n")),
        ];
        shop.shell.write("old.csv", "old");
        assert_transcript(&shop.own("export_failures"), &shop.shell.transcript(&scripts).await);
        assert_untouched(&shop.shell);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_a_failure() {
    let shop = Shop::on_sqlite("", "").await;
    let scripts = ["dq query 'SELECT 1' --out /dev/full", "dq query 'SELECT 1' > /dev/full"];
    assert_transcript("full_disk", &shop.shell.transcript(&scripts).await);
}

#[tokio::test]
async fn an_export_that_is_interrupted_or_whose_proxy_dies_leaves_the_old_file() {
    let shop = Shop::on_postgres("", "").await;
    let export = under_way(&shop.shell).await;
    export.signal(Signal::TERM);
    assert_eq!(export.finish().await.status, 143);
    assert_untouched(&shop.shell);

    let export = under_way(&shop.shell).await;
    shop.app.daemon.signal(Signal::KILL);
    let ran = export.finish().await;
    assert_eq!((ran.status, ran.stdout.as_str()), (5, ""), "{ran:?}");
    assert_untouched(&shop.shell);
}

#[tokio::test]
async fn a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask() {
    let shop = Shop::on_sqlite("", "").await;
    let export = "umask 027; touch old.csv; chmod 604 old.csv; \
                  dq query 'SELECT 1' --out old.csv && dq query 'SELECT 1' --out new.csv";
    shop.shell.stdout(export).await;
    let mode = |name| shop.shell.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("old.csv"), mode("new.csv")), (0o604, 0o640));
}

#[tokio::test]
async fn a_terminal_gets_a_progress_line() {
    let shop = Shop::on_sqlite("", "").await;
    let shown = shop.shell.on_terminal("dq query 'SELECT 1 AS n' --out n.csv").await;
    assert!(shown.contains("waiting for rows"), "{shown:?}");
    assert!(shown.ends_with("\x1b[2Kwrote n.csv: 1 row, 4 bytes, 1 column: n\n"), "{shown:?}");
}

/// An export over `old.csv` that has written some rows.
async fn under_way(shell: &Shell) -> Running {
    shell.write("old.csv", "old");
    let export = shell.start(ENDLESS);
    let is_draft =
        |name: &String| name != "old.csv" && shell.path(name).metadata().unwrap().len() > 0;
    eventually("rows arrive", async || shell.files().into_iter().find(is_draft)).await;
    export
}

fn assert_untouched(shell: &Shell) {
    assert_eq!((shell.files(), shell.read("old.csv")), (vec!["old.csv".into()], "old".into()));
}
