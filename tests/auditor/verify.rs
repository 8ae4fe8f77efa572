//! `verify`: files, and what it remembers.

use futures_util::future::join;
use serde_json::Value;

use super::{json_lines, shop};
use crate::support::app::Setup;
use crate::support::manage::steady_snapshots;
use crate::support::manual::block_under;
use crate::support::postgres::free_port;
use crate::support::shell::Shell;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_log_that_is_being_written_verifies);

async fn a_log_that_is_being_written_verifies(store: Store) {
    let (app, shell) = shop(store).await;
    let (analyst, done) = (app.analyst(), std::cell::Cell::new(false));
    let load = async || {
        while !done.get() {
            analyst.query("SELECT * FROM orders").await.ok();
        }
    };
    let verifying = async {
        for _ in 0..4 {
            shell.run("dqctl audit verify && dqctl audit export | dqctl audit verify -").await.ok();
        }
        done.set(true);
    };
    join(verifying, join(load(), load())).await;
}

#[tokio::test]
async fn an_exported_file_is_checked_without_the_service() {
    let (app, shell) = shop(Store::Sqlite).await;
    for sql in ["SELECT * FROM orders", "DROP TABLE orders"] {
        app.analyst().query(sql).await;
    }
    let mut transcript = shell
        .transcript(&[
            "dqctl audit export > first",
            "dqctl audit verify",
            "dqctl audit verify first",
            "dqctl audit export > log",
            "dqctl audit verify log --format json",
            "dqctl audit export --after 9 > rest",
        ])
        .await;
    drop(app);
    let head = json_lines(&shell.read("log")).pop().unwrap();
    let shell = shell.with("HEAD", format!("9:{}", head["hash"].as_str().unwrap()));
    let windows = format!("\u{FEFF}{}\r\n", shell.read("log").replace('\n', "\r\n"));
    shell.write("windows", &windows);
    shell.write("utf16", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    shell.stdout("dqctl audit verify windows && dqctl audit verify utf16").await;
    transcript += &shell
        .transcript(&[
            "sed 's/DROP/SHOW/' log | dqctl audit verify -",
            "sed 5d log | dqctl audit verify - --format json",
            "sed '2{h;d};3G' log | dqctl audit verify -",
            "sed '4s/\"subject\":\"analyst\"/\"subject\":\"other\"/' log | dqctl audit verify -",
            "sed '6s/.$//' log | dqctl audit verify -",
            "sed 1,2d log | dqctl audit verify -",
            "sed '$d' log | dqctl audit verify -",
            "dqctl audit verify first",
            "dqctl audit verify first --older",
            "dqctl audit verify rest",
            "dqctl audit verify rest --head $HEAD",
            "dqctl audit verify /dev/null",
            "echo seq,time | dqctl audit verify -",
            "dqctl audit verify missing",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("files", transcript));
}

#[tokio::test]
async fn a_log_that_was_replaced_as_a_whole_fails_on_the_remembered_key() {
    let listen = format!("listen = '127.0.0.1:{}'", free_port());
    let app = Setup::new().top_level(&listen).start().await;
    let shell = app.auditor().manage_shell();
    let key_of = async |shell: &Shell| {
        let verdict: Value =
            serde_json::from_str(&shell.stdout("dqctl audit verify --format json").await).unwrap();
        verdict["public_key"].as_str().unwrap().to_owned()
    };
    let first_key = key_of(&shell).await;
    drop(app);

    let other = Setup::new().top_level(&listen).start().await;
    let shell = shell.with("DQ_MANAGE_TOKEN", other.auditor().token);
    shell.run("dqctl audit verify").await.ends_with(1, "not the one that was seen before");
    shell.run("dqctl audit verify --reset").await.ends_with(1, "not signed by the known key");
    let other_auditor = other.auditor().manage_shell();
    other_auditor
        .run(&format!("dqctl audit verify --key {first_key}"))
        .await
        .ends_with(1, "known key");
    let new_key = key_of(&other_auditor).await;
    shell.stdout(&format!("dqctl audit verify --key {new_key}")).await;
    assert_eq!(shell.run("dqctl audit verify").await.status, 1);
    shell.stdout(&format!("dqctl audit verify --reset --key {new_key}")).await;
    shell.stdout("dqctl audit verify").await;

    let elsewhere = Setup::new().start().await;
    let shell =
        shell.with("DQ_URL", &elsewhere.url).with("DQ_MANAGE_TOKEN", elsewhere.auditor().token);
    shell.stdout("dqctl audit verify").await;
    let damage = "for file in .local/state/dq/*.verified.json; do echo > $file; done";
    shell.run(&format!("{damage}; dqctl audit verify")).await.ends_with(2, "is damaged");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_manuals_own_verifier_agrees() {
    let (app, shell) = shop(Store::Sqlite).await;
    app.analyst().query("SELECT 'é😀\u{9b}'").await.ok();
    shell.write(
        "verify.mjs",
        block_under(include_str!("../../docs/audit-format.md"), "A verifier in a few lines"),
    );
    let verdict: Value = serde_json::from_str(
        &shell.run("dqctl audit export | tee log | dqctl audit verify - --format json").await.ok(),
    )
    .unwrap();
    let shell = shell.with("KEY", verdict["public_key"].as_str().unwrap());
    let head =
        format!("{}:{}\n", verdict["head"]["seq"], verdict["head"]["hash"].as_str().unwrap());
    assert_eq!(shell.stdout("node verify.mjs $KEY < log").await, head);
    shell.run("sed s/SELECT/select/ log | node verify.mjs $KEY").await.ends_with(1, "record 4");
}
