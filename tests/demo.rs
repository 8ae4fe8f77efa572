//! `dq-proxy demo`.

use rustix::process::Signal;

use crate::support::app::Setup;
use crate::support::postgres::Database;
use crate::support::process::{self, Daemon};

#[tokio::test]
async fn the_tour_needs_nothing_and_leaves_nothing() {
    let setup = Setup::new();
    let ran = setup.proxy(&["demo", "--once"]).await;
    let folder = ran.stdout.lines().next().and_then(|line| line.split_once(", from ")).unwrap().1;
    assert!(!std::path::Path::new(folder).exists());
    insta::with_settings!({ filters => [
        (r"http://127.0.0.1:\d+, from .*", "[URL], from [FOLDER]"),
        (r"\d\d:\d\d:\d\d", "00:00:00"),
        (r"email_[0-9a-f]{16}", "email_0000000000000000"),
    ]}, { insta::assert_snapshot!(ran) });
}

#[tokio::test]
async fn the_commands_that_it_prints_work_as_pasted() {
    let setup = Setup::new();
    let demo =
        Daemon::start(setup.proxy_command(&["demo", "--dir", "it's a folder"]), setup.path("log"));
    demo.wait_for("Still serving").await;
    let output = demo.output();
    let commands: Vec<&str> = output.lines().filter(|line| line.starts_with("DQ_URL=")).collect();
    let expected = ["customers", "Studio Kumo", "finance", "DELETE FROM orders"];
    assert_eq!(commands.len(), expected.len(), "{output}");
    for (line, expected) in commands.into_iter().zip(expected) {
        let mut shell = process::command("sh", setup.folder());
        shell.args(["-c", line]);
        let printed = process::run(shell).await.ok();
        assert!(printed.contains(expected), "{line}\n{printed}");
    }
    demo.signal(Signal::INT);
    assert_eq!(demo.wait().await, 0);
}

#[tokio::test]
async fn it_runs_again_in_its_own_folder_and_keeps_out_of_others() {
    let setup = Setup::new();
    for _ in 0..2 {
        setup.proxy(&["demo", "--once", "--dir", "demo"]).await.ok();
    }
    setup.write_config();
    let ran = setup.proxy(&["demo", "--once", "--dir", "."]).await;
    assert!(ran.status == 1 && ran.stderr.contains("not the demo's"), "{ran}");
    assert_eq!(std::fs::read_to_string(setup.path("dq.toml")).unwrap(), setup.config_text());
}

#[tokio::test]
async fn it_serves_the_users_own_database_and_writes_its_password_nowhere() {
    let (setup, database) = (Setup::new(), Database::shop().await);
    let url = database.url().replace("://", "://analyst:analyst%2Dpw@");
    let ran = setup.proxy(&["demo", "--once", "--dir", "demo", "--source", &url]).await;
    assert!(
        ran.stdout.contains("3 tables of PostgreSQL") && ran.stdout.contains("not_read_only"),
        "{ran}"
    );
    let files = std::fs::read_dir(setup.path("demo")).unwrap();
    let contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    for bytes in contents.chain([ran.to_string().into_bytes()]) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("analyst-pw") && !text.contains("analyst%2Dpw"));
    }
}

#[tokio::test]
async fn it_only_warns_of_a_superuser() {
    let (setup, database) = (Setup::new(), Database::empty().await);
    let login = format!("://{}:{}@", database.server.admin_user, database.server.admin_password);
    let ran =
        setup.proxy(&["demo", "--once", "--source", &database.url().replace("://", &login)]).await;
    assert!(ran.status == 0 && ran.stderr.contains("superuser"), "{ran}");
}
