//! `dq-proxy init`, `token` and `check`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::app::Setup;

fn files(setup: &Setup) -> BTreeMap<String, Vec<u8>> {
    let names = ["dq.toml", "dq.db", "audit.key", "local.key"];
    names
        .iter()
        .filter_map(|name| Some(((*name).into(), fs::read(setup.path(name)).ok()?)))
        .collect()
}

#[tokio::test]
async fn init_makes_private_files_and_a_second_run_changes_nothing() {
    let setup = Setup::new();
    setup.proxy(&["init", "--local"]).await.ok();
    let made = files(&setup);
    for secret in ["dq.db", "audit.key", "local.key"] {
        assert_eq!(setup.path(secret).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    for arguments in [&["init"][..], &["init", "--local"]] {
        assert!(setup.proxy(arguments).await.ok().starts_with("nothing to do"));
        assert!(files(&setup) == made);
    }
}

#[tokio::test]
async fn the_examples_in_the_written_configuration_load() {
    let setup = Setup::new();
    setup.proxy(&["init"]).await.ok();
    let written = fs::read_to_string(setup.path("dq.toml")).unwrap();
    let is_example = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines =
        written.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    setup.write("dq.toml", lines.collect::<Vec<_>>().join("\n"));
    let said = setup.proxy(&["init", "--local"]).await.ok();
    assert!(said.contains("added the issuer `local`"), "{said}");
    let config: toml::Table = fs::read_to_string(setup.path("dq.toml")).unwrap().parse().unwrap();
    assert_eq!(config["sources"].as_table().unwrap().len(), 2);
    assert_eq!(config["access"]["admins"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn the_local_issuer_stands_in_for_a_provider() {
    let setup = Setup::new().sqlite_shop().init().await;
    let refused = setup.proxy(&["token", "--subject", "ana"]).await;
    assert!(refused.status == 1 && refused.stderr.contains("init --local"), "{refused}");
    setup.proxy(&["init", "--local"]).await.ok();
    let app = setup.serve().await;
    let login = async |line: &str| {
        app.with_token(setup.proxy(&line.split(' ').collect::<Vec<_>>()).await.ok().trim())
    };
    let admin = login("token --subject ada --group dq-admins --manage").await;
    admin
        .add_mapping(
            json!({ "issuer": "local", "group": "b", "source": "shop", "role": "analyst" }),
        )
        .await;
    let ana = login("token --subject ana --group a --group b --ttl 5m").await;
    assert_eq!(ana.dq(&["query", "SELECT count(*) AS n FROM orders"]).await.ok(), "n\n5\n");
    login("token --subject ana --group b --ttl 0s")
        .await
        .query("SELECT 1")
        .await
        .error("unauthenticated");
}

#[tokio::test]
async fn a_missing_store_or_key_is_never_taken_for_a_new_one() {
    let setup = Setup::new().init().await;
    let fails = async |command, cause: &str| {
        let before = files(&setup);
        let ran = setup.proxy(&[command]).await;
        assert!(ran.status == 1 && ran.to_string().contains(cause), "{command}: {ran}");
        assert!(files(&setup) == before, "{command}: {cause}");
    };
    fs::remove_file(setup.path("audit.key")).unwrap();
    for command in ["serve", "check", "init"] {
        fails(command, "audit.key").await;
    }
    fs::copy(Setup::new().init().await.path("audit.key"), setup.path("audit.key")).unwrap();
    fails("serve", "is signed by the key").await;
    for file in ["dq.db", "dq.db-wal", "dq.db-shm"] {
        let _ = fs::remove_file(setup.path(file));
    }
    fails("serve", "there is no store").await;
    setup.write("dq.db", "");
    fails("serve", "there is no store").await;
    fs::remove_file(setup.path("dq.toml")).unwrap();
    fails("serve", "there is no configuration").await;
}

#[tokio::test]
async fn check_goes_on_after_a_fault_and_says_what_to_fix() {
    let lost = "[sources.lost]\nurl = 'sqlite:lost.db'\nroles.reader.tables = ['*']";
    let setup = Setup::new().sqlite_shop().config(lost).init().await;
    setup.proxy(&["init", "--local"]).await.ok();
    setup.write("test.jwks", "{}");
    fs::set_permissions(setup.path("audit.key"), fs::Permissions::from_mode(0o644)).unwrap();
    let ran = setup.proxy(&["check"]).await.to_string();
    insta::assert_snapshot!("check", ran.replace(setup.folder().to_str().unwrap(), "[FOLDER]"));
}

#[tokio::test]
async fn check_says_that_a_password_in_the_environment_cannot_be_reloaded() {
    let role = "[sources.db]\nurl = 'postgres://localhost/db'\nroles.reader.password_env = 'UNSET'";
    let ran = Setup::new().config(role).init().await.proxy(&["check"]).await;
    ran.ends_with(1, "`password_env` cannot change while the proxy runs");
}

#[tokio::test]
async fn the_manuals_cover_every_program_down_to_its_last_option() {
    let setup = Setup::new();
    setup.proxy(&["manuals", "share"]).await.ok();
    for (program, option) in [("dq", "reason"), ("dqctl", "outcome"), ("dq-proxy", "once")] {
        for file in [
            format!("man/man1/{program}.1"),
            format!("bash-completion/completions/{program}.bash"),
            format!("zsh/vendor-completions/_{program}"),
            format!("fish/vendor_completions.d/{program}.fish"),
        ] {
            let text = fs::read_to_string(setup.path("share").join(&file)).unwrap();
            assert!(text.contains(option), "{file}");
        }
    }
}
