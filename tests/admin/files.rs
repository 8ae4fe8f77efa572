//! `export` and `apply`.

use serde_json::json;

use super::{access, state, unmapped};
use crate::support::manage::steady_snapshots;
use crate::support::manual::block_under;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(an_earlier_revision_can_be_exported_and_applied);

fn entry(subject: &str) -> String {
    format!(
        "\n[[mappings]]\nissuer = 'test'\nsubject = '{subject}'\nsource = 'shop'\nrole = 'analyst'\n"
    )
}

fn add(subject: &str) -> String {
    format!("dqctl mappings add --issuer test --subject {subject} --source shop --role analyst")
}

async fn an_earlier_revision_can_be_exported_and_applied(store: Store) {
    let (app, shell) = unmapped(store).await;
    shell.run(&add("ana")).await.ok();
    let first = state(&app).await["mappings"].take();
    shell
        .run(&format!("{} && dqctl mappings remove --issuer test --subject ana", add("bo")))
        .await
        .ok();
    shell.stdout("dqctl mappings export --revision 1 | dqctl mappings apply -").await;
    assert_eq!(state(&app).await, json!({ "revision": 4, "mappings": first }));
    let transcript = shell
        .transcript(&[
            "dqctl mappings history",
            "dqctl mappings history --limit 1 --format json",
            "dqctl mappings export --revision 2",
            "dqctl mappings export --revision 0",
            "dqctl mappings export --revision 5",
        ])
        .await;
    steady_snapshots()
        .bind(|| insta::allow_duplicates!(insta::assert_snapshot!("history", transcript)));
}

#[tokio::test]
async fn an_export_reads_back_exactly_however_it_was_saved() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    let odd = "\"quoted\" 'single' \\ \u{1b}[2J\u{7f}\u{9b}\u{202e} é😀\r\nnext\t#";
    let mappings = json!([
        { "issuer": "test", "subject": "007", "source": "shop", "role": "analyst", "priority": -3, "note": odd },
        { "issuer": "test", "group": "a.b", "claims": { "https://x/y": "1", "n": 1, "deep": { "on": true } }, "block": true,
          "expires_at": "2999-01-01T00:00:00.123456789Z" },
    ]);
    app.admin().set_mappings(mappings.clone()).await.ok();
    let text = shell.stdout("dqctl mappings export").await;
    assert!(!text.contains(|it| it != '\n' && dq_api::text::is_control(it)), "{text}");
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.into_bytes(), windows.into_bytes(), utf16] {
        app.admin().set_mappings(json!([])).await.ok();
        shell.write("m.toml", saved);
        let revision = &state(&app).await["revision"];
        shell.stdout(&format!("dqctl mappings apply m.toml --if-revision {revision}")).await;
        assert_eq!(state(&app).await["mappings"], mappings);
    }
    for (written, meant) in [
        ("2999-03-01T09:00:00+02:00", "2999-03-01T07:00:00Z"),
        ("2999-03-02", "2999-03-02T00:00:00Z"),
        ("'2999-03-03 09:00'", "2999-03-03T09:00:00Z"),
    ] {
        shell.write("m.toml", format!("{}expires_at = {written}", entry("ana")));
        shell.run("dqctl mappings apply m.toml --unblock").await.ok();
        assert_eq!(state(&app).await["mappings"][0]["expires_at"], meant);
    }
}

#[tokio::test]
async fn a_stale_file_never_undoes_a_newer_edit() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    shell.run(&format!("{} && dqctl mappings export > m.toml", add("ana"))).await.ok();
    let mut transcript = String::new();
    for subject in ["bo", "cy"] {
        shell.write("m.toml", shell.read("m.toml") + &entry(subject));
        transcript += &shell
            .transcript(&["dqctl mappings apply m.toml --dry-run", "dqctl mappings apply m.toml"])
            .await;
    }
    shell.run("dqctl mappings remove --issuer test --subject ana").await.ok();
    shell
        .write("noted.toml", shell.read("m.toml").replace("\"ana\"", "\"ana\"\nnote = \"edited\""));
    transcript += &shell
        .transcript(&["dqctl mappings apply m.toml", "dqctl mappings apply noted.toml"])
        .await;
    assert_eq!(access(&app, json!({})).await, "no_mapping");

    shell.run(&format!("dqctl mappings export > v4.toml && {}", add("di"))).await.ok();
    shell.run("dqctl mappings remove --issuer test --subject di").await.ok();
    shell.write("v4.toml", shell.read("v4.toml") + &entry("di"));
    transcript += &shell.transcript(&["dqctl mappings apply v4.toml"]).await;

    shell.run("dqctl mappings block --issuer test --subject mal").await.ok();
    let apply = "dqctl mappings apply m.toml";
    let scripts = ["--if-revision 4", "--if-revision 7", "--if-revision 7 --unblock", ""];
    transcript +=
        &shell.transcript(&scripts.map(|rest| format!("{apply} {rest}").trim().to_owned())).await;
    steady_snapshots().bind(|| insta::assert_snapshot!("stale", transcript));
}

#[tokio::test]
async fn a_missing_empty_or_malformed_file_changes_nothing() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    shell.run(&add("ana")).await.ok();
    let (before, fine) = (state(&app).await, entry("bo"));
    let mut transcript =
        shell.transcript(&["dqctl mappings apply missing.toml", "dqctl mappings apply ."]).await;
    for (name, text) in [
        ("empty", String::new()),
        ("only-revision", "# nothing\nrevision = 1\n".into()),
        ("singular", fine.replace("mappings", "mapping")),
        ("syntax", format!("{fine}note = unquoted")),
        ("unknown-key", format!("{fine}expires = '2999-01-01'")),
        ("vague-date", format!("{fine}expires_at = '01/02/2999'")),
        ("pasted", fine.replace("role =", "role\u{A0}=")),
        ("number", fine.replace("'bo'", "42")),
        ("two-names", format!("{fine}{}group = 'g'", entry("cy"))),
        ("no-role", fine.replace("role = 'analyst'", "")),
        ("repeat", fine.repeat(2)),
        ("misspelled", fine.replace("analyst", "analist")),
        ("future", format!("revision = 9\n{fine}")),
    ] {
        shell.write(name, text);
        transcript += &shell.transcript(&[format!("dqctl mappings apply {name}")]).await;
    }
    assert_eq!(state(&app).await, before);
    transcript += &shell.transcript(&["echo 'mappings = []' | dqctl mappings apply -"]).await;
    steady_snapshots().bind(|| insta::assert_snapshot!("bad_files", transcript));
}

#[tokio::test]
async fn the_manuals_file_applies() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    let file = block_under(include_str!("../../docs/admins.md"), "Mappings in version control");
    shell.write("m.toml", file.replace("corp", "test").replace("finance", "hr_reader"));
    shell.run("dqctl mappings apply m.toml --if-revision 0").await.ok();
    assert_eq!(access(&app, json!({ "groups": ["analysts"] })).await, "ok");
}
